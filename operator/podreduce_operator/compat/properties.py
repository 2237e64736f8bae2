"""A Hadoop job's properties, and which of them went unused."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from podreduce.model.hadoop_names import OLD_NAMES, as_variables

Meaning = TypeVar("Meaning")

_HADOOP_PREFIXES = ("mapreduce.", "mapred.", "yarn.", "stream.", "dfs.", "fs.", "io.", "hadoop.")
_CREDENTIAL = re.compile(r"(?i)(d?fs|hadoop|ssl)\..*(secret|password|token|credential|key)")
"""These stay out of the spec, which anyone who may list jobs can read."""
_UNSUPPORTED = (
    "aggregate.max.num.unique.values",
    "mapred.combiner.class",
    "mapred.map.runner.class",
    "mapred.mapper.class",
    "mapred.reducer.class",
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
    "mapreduce.input.linerecordreader.line.maxlength",
    "mapreduce.input.pathFilter.class",
    "mapreduce.job.combiner.group.comparator.class",
    "mapreduce.job.output.group.comparator.class",
    "stream.io.identifier.resolver.class",
    "stream.recordreader.class",
    "textinputformat.record.delimiter",
)
"""Each of these changes a job's result."""
_TEXT_ONLY = (
    "stream.map.input",
    "stream.map.output",
    "stream.reduce.input",
    "stream.reduce.output",
)


class RefusedError(Exception):
    """The job is wrong, or asks for something that podreduce lacks."""


class Properties:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._written: dict[str, str] = {}
        """How the user wrote each one."""
        self._used: set[str] = set()

    def set(self, name: str, value: str, option: str | None = None) -> None:
        present_name = OLD_NAMES.get(name.strip(), name.strip())
        self._values[present_name] = value
        self._written[present_name] = option or name

    def text(self, name: str) -> str | None:
        """An empty value stands for the default."""
        self._used.add(name)
        return self._values.get(name) or None

    def number(self, name: str) -> int | None:
        value = self.text(name)
        try:
            return None if value is None else int(value)
        except ValueError:
            raise self.refusal(name, "is not a whole number") from None

    def flag(self, name: str) -> bool | None:
        value = self.text(name)
        if value is not None and value.strip().lower() not in ("true", "false"):
            raise self.refusal(name, "is neither true nor false")
        return None if value is None else value.strip().lower() == "true"

    def java_class(self, name: str, known: Mapping[str, Meaning], default: str) -> Meaning:
        """What one of Hadoop's own classes stands for, whichever of its packages is named."""
        package, _, simple_name = (self.text(name) or default).strip().rpartition(".")
        if simple_name not in known or (package and not package.startswith("org.apache.hadoop.")):
            raise self.refusal(name, f"is not supported, only Hadoop's {', '.join(known)}")
        return known[simple_name]

    def refusal(self, name: str, why: str) -> RefusedError:
        if name not in self._values:
            return RefusedError(f"the default of {name} {why}")
        return RefusedError(f"{self._written[name]} {self._values[name]} {why}")

    def refuse_unsupported(self) -> None:
        for name in _UNSUPPORTED:
            if self.text(name) not in (None, "false"):
                raise self.refusal(name, "would change the result, and is not supported")
        for name in _TEXT_ONLY:
            if self.text(name) not in (None, "text"):
                raise self.refusal(name, "is not supported: commands read and write text")

    def variables(self) -> dict[str, str]:
        limit = self.number("stream.jobconf.truncate.limit")
        end = None if limit is None or limit < 0 else limit
        shown = (name for name in self._values if not _CREDENTIAL.match(name))
        return as_variables({name: self._values[name][:end] for name in shown})

    def unused(self, other_steps: Iterable["Properties"] = ()) -> list[str]:
        """Hadoop's own that nothing asked for. Any others are the job's, for its scripts."""
        used = self._used.union(*(step._used for step in other_steps))
        names = (name for name in self._values if name.startswith(_HADOOP_PREFIXES))
        return [self._written[name] for name in names if name not in used]
