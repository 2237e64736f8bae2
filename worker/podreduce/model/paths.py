"""Tasks run in a folder that goes with the job, so a spec's relative paths are fixed first."""

import glob
import os
import re
from functools import partial
from pathlib import Path
from typing import TypeVar

from podreduce.model.base import Model
from podreduce.model.errors import JobError, Reason
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec

Part = TypeVar("Part", bound=Model)

# As `storage.urls` reads them. Importing that package would delay the start of every job.
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*://|(file|hdfs):/")
_MISTYPED_URL = re.compile(r"(file|hdfs|s?webhdfs|s3a?):|[a-z][a-z0-9]+:(?=/)", re.IGNORECASE)
_GLOB_SIGN = re.compile(r"[*?\[{\\]")


def is_relative(location: str) -> bool:
    if _ABSOLUTE.match(location):
        return False
    if scheme := _MISTYPED_URL.match(location):
        raise JobError(
            Reason.INVALID_JOB,
            f"{location} must start with {scheme[0].lower()}//, or with ./ if it is a local path",
        )
    return True


def anchored(folder: Path, part: Part) -> Part:
    path = getattr(part, "path", None)
    if path and getattr(part, "reader", None):
        return part.model_copy(update={"path": _for_reader(folder, path)})
    if path is None or (isinstance(part, InputSpec) and part.catalog) or not is_relative(path):
        return part
    return part.model_copy(update={"path": _under(folder, path, isinstance(part, InputSpec))})


def anchor_paths(spec: JobSpec, folder: Path) -> JobSpec:
    anchor = partial(anchored, folder)
    return spec.model_copy(
        update={
            "origin": spec.origin.model_copy(update={"folder": str(folder)}),
            "inputs": tuple(map(anchor, spec.inputs)),
            "output": spec.output and anchor(spec.output),
            "outputs": tuple(map(anchor, spec.outputs)),
            "files": tuple(map(anchor, spec.files)),
        }
    )


def _for_reader(folder: Path, location: str) -> str:
    """A reader's `path` may be any text, such as a connection string, which must stay as it is."""
    first, slash, rest = location.partition("/")
    if first == "~":
        return f"{Path.home()}{slash}{rest}"
    is_here = first and (os.path.lexists(folder / first) or glob.glob(first, root_dir=folder))  # noqa: PTH207
    return f"{folder}/{location}" if is_here else location


def _under(folder: Path, relative: str, may_be_glob: bool) -> str:
    path = Path(os.path.expanduser(relative))  # noqa: PTH111 (Path's own raises for `~notes.txt`)
    if may_be_glob and _GLOB_SIGN.search(relative) and not os.path.lexists(folder / path):
        folder = Path(_GLOB_SIGN.sub(r"\\\g<0>", str(folder)))  # Its name is no pattern.
    return str(folder / path)
