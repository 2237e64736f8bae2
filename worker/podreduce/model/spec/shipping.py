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
    """Its name in the working folder, by default the last part of `path`. For a ConfigMap, the
    folder for its keys, by default the working folder itself."""
    unpack: bool = False
    """Extract this zip, jar or tar archive into a folder, and add that to the Python path."""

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
    """A folder of wheels, among `files` or in the image. Without `index`, only it is used."""


class OriginSpec(Model):
    file: Text | None = None
    """The file that `code` was read from, for tracebacks and `__file__`."""
    digest: Name | None = None
    """A hash of the pipeline as the client built it. Workers check that they build the same one."""
    source: Name | None = None
    """For a pickled job, a hash of its script, so that resuming can detect changes."""
    modules: tuple[Name, ...] = Field(default=(), max_length=256)
    """The job's own modules, whose values are part of the digest."""
    folder: Text | None = None
    """In a local run, the folder that the pipeline's relative paths start from."""
