"""A Hadoop Streaming command line as a job."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from podreduce_operator.compat import translation
from podreduce_operator.compat.arguments import Invocation, parse_arguments
from podreduce_operator.compat.locations import Locations
from podreduce_operator.compat.properties import RefusedError
from podreduce_operator.compat.translation import Fields

_JAVA_CLASS = re.compile(r"(?:[a-z]\w*\.){2,}[A-Z][\w$]*")
_IDENTITY = re.compile(r"org\.apache\.hadoop\.mapred\.lib\.Identity(Mapper|Reducer)")
_CACHES = {"mapreduce.job.cache.files": False, "mapreduce.job.cache.archives": True}


class Translated(NamedTuple):
    name: str
    spec: Fields
    ignored: list[str]
    """Options and properties that only tune Hadoop."""


def translate_streaming(arguments: Sequence[str]) -> Translated:
    job = parse_arguments(arguments)
    if not job.inputs or not job.output:
        raise RefusedError("-input and -output are required")
    properties = job.properties
    locations = Locations(properties)
    files = shipped_files([job], locations)
    source = translation.input_fields(properties)
    spec = {
        "inputs": [source | {"path": path} for path in locations.inputs(job.inputs)],
        "output": translation.output_fields(job) | {"path": locations.resolve(job.output)},
        "steps": [_step(job, files)],
        "files": files,
    } | translation.job_fields(properties)
    name = properties.text("mapreduce.job.name") or "streaming"
    return Translated(name, spec, job.ignored + properties.unused())


def shipped_files(jobs: Sequence[Invocation], locations: Locations) -> list[Fields]:
    cached = [
        (path, unpack)
        for job in jobs
        for name, unpack in _CACHES.items()
        for path in filter(None, (job.properties.text(name) or "").split(","))
    ]
    files: list[Fields] = []
    for given, unpack in [file for job in jobs for file in job.files] + cached:
        path, _, name = given.partition("#")
        if (file := locations.file(path, name, unpack)) not in files:
            files.append(file)
    return files


def _step(job: Invocation, files: list[Fields]) -> Fields:
    reducers = job.properties.number("mapreduce.job.reduces")
    commands = {role: line for role, line in job.commands.items() if not _IDENTITY.fullmatch(line)}
    if reducers == 0 or commands.get("reducer") == "NONE":
        reducers, commands = 0, {role: line for role, line in commands.items() if role == "mapper"}
    reading = translation.reading_fields(job.properties, has_mapper="mapper" in commands)
    if reading.get("inputKey") == "offset" and commands and "mapper" not in commands:
        raise RefusedError(
            "without -mapper the keys are byte offsets, which Hadoop doesn't pass to a command "
            "either. To send the lines, add -mapper cat"
        )
    stages = {role: {"command": _command(role, line, files)} for role, line in commands.items()}
    streaming = translation.streaming_fields(job) | reading
    return stages | {"reducers": 1 if reducers is None else reducers, "streaming": streaming}


def _command(role: str, line: str, files: list[Fields]) -> str:
    """A program that is named by its path on this machine, and shipped, runs as its copy."""
    program, space, rest = line.partition(" ")
    if any(file["name"] == program for file in files):
        return line
    if _JAVA_CLASS.fullmatch(line):
        raise RefusedError(f"-{role} {line} is a Java class, and podreduce has no JVM")
    copies = {file["path"]: file["name"] for file in files}
    return f"{copies.get(str(Path(program).absolute()), program)}{space}{rest}"
