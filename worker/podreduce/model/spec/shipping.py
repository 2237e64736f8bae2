"""The fields that bring code and side files to the workers."""

from pydantic import Field

from podreduce.model.base import Location, Model, Name, Rule, Text, exactly_one_of

MAX_INLINE_LENGTH = 200_000
"""`kubectl apply` copies the whole job into an annotation of at most 256 KiB."""
PICKLED_JOB = "podreduce_job.pickle"
"""The shipped file that holds a pipeline which no source file defines."""


class FileSpec(Model):
    path: Location | None = None
    """A file or folder in storage."""
    config_map: Name | None = None
    """A ConfigMap, whose keys become files."""
    text: str | None = Field(default=None, max_length=MAX_INLINE_LENGTH)
    """A small file's content."""
    base64: str | None = Field(default=None, max_length=MAX_INLINE_LENGTH)
    """A small binary file's content, in base64."""
    name: Name | None = None
    """Its name in the working folder. By default a path's last part. A ConfigMap's keys lie in
    the working folder itself, unless this names a folder for them."""
    unpack: bool = False
    """It is a zip, jar or tar archive. It becomes a folder, which is added to the Python path."""

    rules = (
        exactly_one_of("path", "config_map", "text", "base64"),
        Rule(
            "an inline file needs a name",
            "has(self.name) || has(self.path) || has(self.configMap)",
            lambda file: file.name or file.path or file.config_map,
        ),
    )


class RequirementsSpec(Model):
    packages: tuple[Location, ...] = Field(min_length=1, max_length=128)
    """Requirements, as pip takes them, such as `nltk==3.9`, or wheels among `files`."""
    index: Text | None = None
    """The URL of the package index. By default the installer's own setting."""
    wheels: Text | None = None
    """A folder of wheels, among `files` or in the image. Without `index`, no index is asked."""


class OriginSpec(Model):
    file: Text | None = None
    """The file that `code` was read from, for tracebacks and `__file__`."""
    digest: Name | None = None
    """Of the pipeline that the file built there. Workers refuse to run a different one."""
    source: Name | None = None
    """For a pickled job, a digest of its script, by which resuming notices an edit."""
    modules: tuple[Name, ...] = Field(default=(), max_length=256)
    """The job's own modules, whose values are part of the digest."""
    folder: Text | None = None
    """In a local run, the folder that the pipeline's relative paths start from."""
