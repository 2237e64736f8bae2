"""Reads the arguments of `hadoop jar hadoop-streaming.jar`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from podreduce.storage.webhdfs.configuration import read_properties
from podreduce_operator.compat.properties import Properties, RefusedError

_FLAGS = ("lazyOutput", "verbose", "background")
_WITH_SEVERAL_VALUES = ("input", "file")
_AS_PROPERTIES = {
    "fs": "fs.defaultFS",
    "dfs": "fs.defaultFS",
    "inputformat": "mapred.input.format.class",
    "outputformat": "mapred.output.format.class",
    "partitioner": "mapred.partitioner.class",
    "numReduceTasks": "mapreduce.job.reduces",
    "inputreader": "stream.recordreader.class",
    "io": "stream.map.output",
}
_FILE_LISTS = {"files": False, "cacheFile": False, "archives": True, "cacheArchive": True}
"""Whether each is unpacked."""
_IGNORED = ("libjars", "jt", "mapdebug", "reducedebug", "tokenCacheFile", "background")
_OPTIONS = (
    *("output", "mapper", "combiner", "reducer", "cmdenv", "D", "jobconf", "conf"),
    *(*_FLAGS, *_WITH_SEVERAL_VALUES, *_AS_PROPERTIES, *_FILE_LISTS, *_IGNORED),
)


@dataclass
class Invocation:
    """One Hadoop job, which is one step."""

    inputs: list[str] = field(default_factory=list)
    output: str | None = None
    commands: dict[str, str] = field(default_factory=dict)
    """By role."""
    files: list[tuple[str, bool]] = field(default_factory=list)
    """Each as `path` or `path#name`, and whether it is an archive."""
    env: dict[str, str] = field(default_factory=dict)
    properties: Properties = field(default_factory=Properties)
    lazy_output: bool = False
    ignored: list[str] = field(default_factory=list)


def parse_arguments(arguments: Sequence[str]) -> Invocation:
    """Options may come in any order. As in Hadoop, `-D` overrides `-conf`, and the rest `-D`."""
    job = Invocation()
    rank = {"conf": 0, "D": 1, "jobconf": 2}
    for option, value in sorted(_options(arguments), key=lambda given: rank.get(given[0], 3)):
        _apply(job, option, value)
    return job


def _options(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    option = ""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            if option not in _WITH_SEVERAL_VALUES:
                raise RefusedError(f"{word!r} follows no option. Does a command need quotes?")
            yield option, word
        elif word.startswith("-D") and word != "-D":
            yield (option := "D"), word.removeprefix("-D")
        elif (option := word.lstrip("-")) not in _OPTIONS:
            close = get_close_matches(option, _OPTIONS, n=1)
            hint = f". Did you mean -{close[0]}?" if close else ""
            raise RefusedError(f"{word} is not an option of Hadoop Streaming{hint}")
        elif (value := "" if option in _FLAGS else next(words, None)) is None:
            raise RefusedError(f"{word} needs a value")
        else:
            yield option, value


def _apply(job: Invocation, option: str, value: str) -> None:
    if option in _AS_PROPERTIES:
        job.properties.set(_AS_PROPERTIES[option], value, option=f"-{option}")
    elif option in _FILE_LISTS:
        job.files += [(path, _FILE_LISTS[option]) for path in value.split(",") if path]
    elif option in _IGNORED:
        job.ignored.append(f"-{option}")
    elif option in ("D", "jobconf"):
        job.properties.set(*_assignment(option, value))
    elif option == "conf":
        for name, text in read_properties(Path(value)).items():
            job.properties.set(name, text)
    else:
        _apply_to_job(job, option, value)


def _apply_to_job(job: Invocation, option: str, value: str) -> None:
    if option in job.commands or (option == "output" and job.output is not None):
        raise RefusedError(f"-{option} is given twice")
    match option:
        case "input":
            job.inputs.append(value)
        case "output":
            job.output = value
        case "mapper" | "combiner" | "reducer":
            job.commands[option] = value
        case "file":
            job.files.append((value, False))
        case "cmdenv":
            job.env.update([_assignment(option, value)])
        case "lazyOutput":
            job.lazy_output = True


def _assignment(option: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise RefusedError(f"-{option} {text}: write it as NAME=VALUE")
    return name, value
