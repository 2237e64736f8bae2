"""`read`, and the datasets that follow from it."""

import os
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_args

import pyarrow as pa

from podreduce.formats.registry import COLLECTED, FORMATS
from podreduce.model.spec.output import OutputSpec
from podreduce.pipeline.errors import CallSite
from podreduce.pipeline.fields import input_spec, job_settings, validated
from podreduce.pipeline.inspection import ClientInspector
from podreduce.pipeline.job import Job, Output
from podreduce.pipeline.loop_variables import note_variables
from podreduce.pipeline.vertex import Named, Operation, Scan, Union, Vertex
from podreduce.stages import operations as ops
from podreduce.stages.code import is_loading, stop_loading
from podreduce.stages.declarations import Step, table_aggregate
from podreduce.stages.functions.marks import check_positive
from podreduce.stages.tables.schemas import is_open

Row = dict[str, Any]
Names = str | Sequence[str]
Types = Mapping[str, str] | None
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
OfRow = Callable[[Row], Result | Awaitable[Result]] | type


def blames_caller(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(method)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with CallSite.of_caller().blamed():
            return method(*arguments, **keywords)

    return call


@blames_caller
def read(path: str | os.PathLike[str], format: str | None = None, **fields: Any) -> "Dataset":
    """Returns the rows of a file, folder, glob or table on disk, HDFS or S3, as a `Dataset`.

    Without `format`, it is detected from a table's log or the files' extensions. Text has one
    column, `line`. `fields` are those of a manifest's `inputs[]` in snake case, such as
    `types={"amount": "decimal(12,2)"}`. `reader` may be a `Source` class.
    """
    reader = fields["reader"] if isinstance(fields.get("reader"), type) else None
    fields |= {"reader": reader.__name__} if reader else {}
    format = format or ("iceberg" if fields.get("catalog") else None)
    source = input_spec({"path": _path(path), "format": format, **fields})
    if source.csv and source.csv.names and "header" not in source.csv.model_fields_set:
        raise ValueError("with csv.names, also set csv.header: False if the first row is data")
    return Dataset(Scan(source, reader))


class Dataset:
    """A lazy collection of rows. Each method returns a new dataset, and nothing runs until you call
    `collect()` or run a `Job`.

    A function `f` may be a lambda, a closure, a class with `__call__` and optionally `setup`, or an
    `async def`, which gets up to `concurrency` calls at once in each slot. `types` declares columns
    of its result, as in `{"score": "float32"}`. The types of other columns are inferred.
    """

    def __init__(self, operation: Operation, *inputs: "Dataset") -> None:
        """Start with `podreduce.read`."""
        if odd := [own for own in inputs if not isinstance(own, Dataset)]:
            raise ValueError(f"{odd[0]!r:.100} is not a dataset")
        self._vertex: Vertex = Vertex(
            operation, tuple(own._vertex for own in inputs), CallSite.of_caller()
        )
        if not is_loading.get():
            _disk_inspector().check(self._vertex)
        note_variables(self._vertex)

    def __repr__(self) -> str:
        columns = ", ".join(f"{f.name}: {f.type}" for f in self.schema or ()) or "columns unknown"
        return f"<podreduce.Dataset ({columns})>"

    @blames_caller
    def map(
        self, f: OfRow[Mapping[str, Any]], *, types: Types = None, concurrency: int | None = None
    ) -> "Dataset":
        """Transforms each row. `f` gets a dict, and returns the new row."""
        return Dataset(ops.Map(_function(f), _types(types), _calls(concurrency)), self)

    @blames_caller
    def flat_map(
        self, f: OfRow[Any], *, types: Types = None, concurrency: int | None = None
    ) -> "Dataset":
        """Expands each row. `f` gets a dict, and returns or yields any number of rows."""
        return Dataset(ops.FlatMap(_function(f), _types(types), _calls(concurrency)), self)

    @blames_caller
    def filter(self, f: OfRow[object], *, concurrency: int | None = None) -> "Dataset":
        """Keeps the rows for which `f(row)` is true. `where` does that faster, with SQL."""
        return Dataset(ops.Filter(_function(f), _calls(concurrency)), self)

    @blames_caller
    def map_batches(
        self,
        f: Callable[[pa.RecordBatch], Any] | type,
        size: int | None = None,
        *,
        types: Types = None,
        concurrency: int | None = None,
    ) -> "Dataset":
        """`f` gets a `pyarrow.RecordBatch`, and returns or yields Arrow data or dicts of columns.

        With `size`, all but a task's last batch have that many rows.
        """
        if size is not None:
            check_positive("size", size)
        return Dataset(ops.MapBatches(_function(f), size, _types(types), _calls(concurrency)), self)

    @blames_caller
    def where(self, sql: str) -> "Dataset":
        """Keeps the rows that match a SQL condition: `where("day >= date '2026-01-01'")`."""
        return Dataset(ops.Where(_sql(sql)), self)

    @blames_caller
    def select(self, /, *names: str, **sql: str) -> "Dataset":
        """Keeps the named columns, and computes others: `select("id", total="price * amount")`.

        The name `"*"` keeps all columns.
        """
        computed = tuple((name, _sql(text)) for name, text in sql.items())
        return Dataset(ops.Select(_names(names), computed), self)

    @blames_caller
    def aggregate(self, /, by: Names = (), **measures: str) -> "Dataset":
        """Groups by the columns `by`, and returns one row per group, or one row in total.

        For example: `aggregate(by="country", revenue="sum(price * amount)", orders="count(*)")`.
        The measures are sum, count, min, max, mean, count_distinct, approx_count_distinct,
        median, quantile(x, 0.95), stddev, any_value, arg_min(x, y), arg_max(x, y) and list.
        """
        texts = {name: _sql(text) for name, text in measures.items()}
        return Dataset(table_aggregate(_names(by), texts), self)

    @blames_caller
    def reduce(
        self,
        f: Callable[[Any, Sequence[Row]], Iterable[Mapping[str, Any]] | None] | type,
        by: Names,
        order_by: str | None = None,
        *,
        types: Types = None,
    ) -> "Dataset":
        """Calls `f(key, rows)` for each key, with its rows sorted by `order_by`. `f` yields rows.

        The key is a value if `by` is one name, and a tuple if it is a list.
        """
        if not (keys := by if isinstance(by, str) else _names(by)):
            raise ValueError("reduce needs a column in `by`")
        order = None if order_by is None else _sql(order_by)
        return Dataset(ops.Reduce(_function(f), keys, order, _types(types)), self)

    @blames_caller
    def join(
        self,
        other: "Dataset",
        on: Names | Mapping[str, str],
        how: ops.JoinKind = "inner",
        *,
        suffix: str | None = None,
    ) -> "Dataset":
        """Joins on equal keys. `on` is a column, a list of columns or `{left: right}`.

        `how` is inner, left, right, full, semi or anti. A null key matches nothing. Any other
        column name on both sides is an error, unless you give a `suffix` for those of `other`.
        """
        if how not in get_args(ops.JoinKind):
            raise ValueError(f"how must be one of {', '.join(get_args(ops.JoinKind))}, not {how!r}")
        ours, theirs = (on.keys(), on.values()) if isinstance(on, Mapping) else (on, on)
        if not (keys := tuple(zip(_names(ours), _names(theirs), strict=True))):
            raise ValueError("a join needs a key in `on`")
        return Dataset(ops.Join(keys, how, suffix), self, other)

    @blames_caller
    def union(self, *others: "Dataset") -> "Dataset":
        """Concatenates datasets. Columns are matched by name, and missing ones are null."""
        return Dataset(Union(), self, *others) if others else self

    @blames_caller
    def distinct(self, *columns: str) -> "Dataset":
        """Keeps one arbitrary row for each value of `columns`. By default, compares whole rows."""
        return Dataset(ops.Distinct(_names(columns)), self)

    @blames_caller
    def sort(self, order_by: str) -> "Dataset":
        """Sorts as SQL's ORDER BY does, across all parts: `sort("revenue desc, day")`."""
        return Dataset(ops.Sort(_sql(order_by)), self)

    @blames_caller
    def top(self, n: int, order_by: str, by: Names = ()) -> "Dataset":
        """Keeps the first `n` rows in that order, overall or for each value of the columns `by`."""
        check_positive("n", n)
        return Dataset(ops.Top(n, _sql(order_by), _names(by)), self)

    @blames_caller
    def shuffle(self, seed: int = 0) -> "Dataset":
        """Spreads the rows evenly over the parts, in a reproducible random order."""
        if type(seed) is not int:
            raise ValueError(f"the seed must be a whole number, not {seed!r}")
        return Dataset(ops.Shuffle(seed), self)

    @blames_caller
    def step(self, step: Step) -> "Dataset":
        """Applies a MapReduce `Step`, which can run commands or repeat.

        Directly after `read` or another step, its mapper gets records as in a MapReduce job.
        Otherwise each value is a row. Its pairs become rows with the columns `key` and `value`.
        """
        if not isinstance(step, Step):
            raise ValueError(f"step takes a podreduce.Step(mapper, reducer), not {step!r:.100}")
        if problem := step.contradiction():
            raise ValueError(f"the step is invalid: {problem}")
        return Dataset(step, self)

    @blames_caller
    def named(self, name: str) -> "Dataset":
        """Ends a step here and names it. A resumable job keeps its result, and `redo` names it."""
        if not (isinstance(name, str) and 0 < len(name) <= 100) or "/" in name:
            raise ValueError(f"a step's name needs 1 to 100 characters and no slash, not {name!r}")
        return Dataset(Named(name), self)

    @blames_caller
    def write(self, path: str | os.PathLike[str], **fields: Any) -> Output:
        """Returns an output to pass to `Job`. Nothing is written until the job runs.

        `path` is a folder. `fields` are those of a manifest's `output` in snake case, as in
        `write(path, format="parquet", partition_by="day", overwrite=True)`. The default format is
        text. `sink` may be a `Sink` class.
        """
        sink = fields["sink"] if isinstance(fields.get("sink"), type) else None
        fields |= {"sink": sink.__name__} if sink else {}
        spec = validated(OutputSpec, {"path": _path(path), **fields}, refused=("step",))
        named = [form.name for form in FORMATS.values() if spec.path.endswith(form.extensions)]
        if named and not (fields.get("format") or sink):
            raise ValueError(
                f"the path looks like {named[0]}, but an output is a folder of text files by "
                f'default. Add format="{named[0]}", or format="text"'
            )
        return Output(Dataset(spec, self)._vertex, sink)

    def collect(self, *, slots: int | None = None, **fields: Any) -> pa.Table:
        """Runs on this machine, and returns all rows as a `pyarrow.Table`.

        `fields` are as for `Job`. Dictionary columns are decoded, and a column with no type and no
        values is a string column.
        """
        stop_loading("collect()")
        return collect_with(lambda job: job.run(slots=slots), self, fields)

    @property
    def schema(self) -> pa.Schema | None:
        """The `pyarrow.Schema`, or None if it depends on the data or on remote storage."""
        schema = _disk_inspector().schema(self._vertex)
        return None if is_open(schema) else pa.schema(f.remove_metadata() for f in schema)


@cache
def _disk_inspector() -> ClientInspector:
    """Checks only local inputs. The settings for HDFS and S3 aren't known until `Job(...)`."""
    return ClientInspector(job_settings({}), remote=False)


def collect_with(run: Callable[[Job], object], rows: Dataset, fields: dict[str, Any]) -> pa.Table:
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        spec = OutputSpec(path=f"{folder}/rows").model_copy(update={"format": COLLECTED.name})
        run(Job(Output(Dataset(spec, rows)._vertex), **{"name": "collect", **fields}))
        parts = sorted(Path(folder).glob("rows/part-*"))
        tables = [pa.ipc.open_stream(part).read_all() for part in parts]
    return pa.concat_tables(tables or [pa.table({})])


def _path(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"the path must be one file, folder or glob, not {path!r:.100}")
    return str(os.fspath(path))


def _function(f: object) -> Callable[..., Any]:
    if not callable(f):
        hint = ". For SQL, use where or select" if isinstance(f, str) else ""
        raise ValueError(f"{f!r:.100} is not a function{hint}")
    return f


def _sql(text: object) -> str:
    if not isinstance(text, str):
        hint = ". For a function, use filter or map" if callable(text) else ""
        raise ValueError(f"{text!r:.100} is not a SQL string{hint}")
    return text


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) or not isinstance(names, Iterable) else tuple(names)
    if odd := [name for name in listed if not isinstance(name, str)]:
        raise ValueError(f"{odd[0]!r:.100} is not a column name")
    return listed


def _types(types: Types) -> Types:
    return None if types is None else validated(OutputSpec, {"path": "-", "types": types}).types


def _calls(concurrency: int | None) -> int | None:
    if concurrency is not None:
        check_positive("concurrency", concurrency)
    return concurrency
