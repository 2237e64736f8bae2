"""Each workload, declared once: its data, our jobs, its peers, its targets and its check."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks import data, digests
from benchmarks.machine import PODREDUCE, PROJECT, Usage, measure
from podreduce.model.pod import API_VERSION

JOBS = Path(__file__).with_name("jobs")
EXAMPLES = PROJECT / "examples"
START_UP = 0.3
"""Seconds that some targets allow for it."""

Spec = dict[str, Any]


class Target(NamedTuple):
    """One of our jobs should be so many times as fast as the best of some peers."""

    style: str
    """`pipeline`, or the name of a classic job in the workload's YAML file."""
    times_faster: float
    peers: tuple[str, ...]
    start_up: float = 0
    one_machine: tuple[str, ...] = ()
    """If that would beat the best of these, 1.25 times their time is allowed instead."""
    leeway: float = 1
    """Multiplies the whole allowance."""


@dataclass(frozen=True)
class Workload:
    name: str
    data: Callable[[float], Path]
    digest: Callable[[Path], list]
    targets: tuple[Target, ...] = ()
    pipeline: Path | None = None
    """It gets the params `input` and `output`, and for TPC-H `queries`."""
    queries: tuple[int, ...] = ()
    sql: str = ""
    """What the engines that take SQL run. The others have a function named as `job`."""
    warm: tuple[str, ...] = ()
    """Peers whose second job in the same process counts, if it is faster."""
    kept: str | None = None
    """For near-dedup, the folder in the output from which its recall is measured."""
    job_name: str = ""

    @property
    def job(self) -> str:
        return self.job_name or self.name.replace("-", "_")

    @property
    def styles(self) -> dict[str, Spec]:
        """Its classic jobs."""
        file = JOBS / f"{self.job}.yaml"
        return yaml.safe_load(file.read_text()) if file.exists() else {}

    @property
    def contenders(self) -> list[str]:
        ours = ["pipeline"] * bool(self.pipeline) + [*self.styles]
        peers = (peer for target in self.targets for peer in target.one_machine + target.peers)
        return [*(f"podreduce-{style}" for style in ours), *dict.fromkeys(peers)]

    def inputs(self, scale: float) -> list[Path]:
        return [self.data(scale)]

    def pipeline_arguments(self, source: object, output: object) -> list[object]:
        """For `podreduce run` or `submit`."""
        chosen = [f"--param=queries={[*self.queries]}"] if self.queries else []
        return [self.pipeline, f"--param=input={source}", f"--param=output={output}", *chosen]

    def recall(self, scale: float, output: Path) -> dict[str, float]:
        return {"recall": digests.recall(self.data(scale), output / self.kept)} if self.kept else {}

    def spec(self, style: str, inputs: list[Any], output: object) -> Spec:
        """An input's own `path` is inside the workload's data."""
        spec, [folder] = self.styles[style], inputs
        paths = (f"{folder}/{own.get('path', '')}".rstrip("/") for own in spec.get("inputs", [{}]))
        return with_paths(spec, [*paths], output)


def with_paths(spec: Spec, inputs: list[Any], output: object) -> Spec:
    """The paths go to the spec's inputs in turn, and any others to its side files."""
    paths = map(str, inputs)
    return spec | {
        "inputs": [source | {"path": next(paths)} for source in spec.get("inputs", [{}])],
        "files": [file | {"path": next(paths)} for file in spec.get("files", [])],
        "output": spec.get("output", {}) | {"path": str(output)},
    }


def manifest_of(spec: Spec, name: str = "benchmark") -> Spec:
    kind = {"apiVersion": API_VERSION, "kind": "MapReduceJob"}
    return kind | {"metadata": {"name": name}, "spec": spec}


def run_locally(spec: Spec, scratch: Path, timeout: float = 1800) -> Usage:
    """The whole of `podreduce run`."""
    manifest = scratch / "job.yaml"
    manifest.write_text(json.dumps(manifest_of(spec)))
    return measure([PODREDUCE, "run", manifest], timeout=timeout)


SQL_PEERS = ("daft", "sail", "spark")
TABLES = Target("pipeline", 2, (*SQL_PEERS, "dask", "ray"), START_UP, ("duckdb", "polars"))
CLASSIC = TABLES._replace(style="classic", leeway=3)
CLUSTER_TARGET = Target("pipeline", 5, ("spark",))


def _table_workload(name: str, source: Callable, digest: Callable, sql: str = "") -> Workload:
    pipeline = JOBS / f"{name.replace('-', '_')}.py"
    return Workload(name, source, digest, (TABLES, CLASSIC), pipeline, sql=sql)


def _tpch(number: int, sql: str) -> Workload:
    # Dask and Ray Data have no SQL, so only three queries are written for them.
    peers = TABLES.peers if number in (1, 3, 6) else SQL_PEERS
    targets = (TABLES, CLASSIC) if number in (1, 12) else (TABLES,)
    return Workload(
        f"tpch-{number:02}",
        data.tpch,
        partial(digests.of_rows, inexact="sum_.*|avg_.*|.*revenue|mkt_share"),
        tuple(target._replace(peers=peers) for target in targets),
        EXAMPLES / "tpch" / "tpch.py",
        (number,),
        sql[sql.index(f"-- {number}\n") :].partition("\n")[2],
    )


_QUERIES = (EXAMPLES / "tpch" / "queries.sql").read_text().split(";")[:-1]
_FEW_DOCUMENTS = replace(data.DOCUMENTS, rows=40_000).at
WORKLOADS = {
    workload.name: workload
    for workload in (
        *(_tpch(number, sql) for number, sql in enumerate(_QUERIES, 1)),
        _table_workload(
            "exact-dedup",
            replace(data.DOCUMENTS, rows=240_000).at,
            partial(digests.of_rows, select="origin, language, text"),
        ),
        _table_workload(
            "text-keys",
            data.PAYMENTS.at,
            partial(digests.of_rows, inexact="mean"),
            "select account, sum(amount) as total, avg(amount) as mean, count(*) as payments"
            " from data group by account",
        ),
        _table_workload(
            "wide-sort",
            data.SALES.at,
            partial(digests.of_rows, select="row_number() over () as place, *"),
            "select * from data order by day, reference",
        ),
        Workload(
            "python-filter",
            data.DOCUMENTS.at,
            digests.of_rows,
            tuple(Target(s, 2, ("datatrove", "daft"), START_UP) for s in ("pipeline", "classic")),
            JOBS / "python_filter.py",
        ),
        Workload(
            "python-reducer",
            replace(data.SALES, rows=2_000_000).at,
            digests.of_rows,
            (Target("record", 3, ("daft",)), Target("record", 2, ("pool",))),
        ),
        Workload(
            "near-dedup",
            _FEW_DOCUMENTS,
            digests.of_kept_documents,
            (Target("pipeline", 3, ("datatrove",)),),
            JOBS / "near_dedup.py",
            kept=".",
        ),
        Workload(
            "corpus",
            _FEW_DOCUMENTS,
            digests.of_corpus,
            (Target("pipeline", 2, ("datatrove",)),),
            EXAMPLES / "corpus" / "corpus.py",
            kept="shards",
        ),
        Workload(
            "wordcount",
            data.PROSE.at,
            digests.of_lines,
            (Target("record", 2, ("dask-bag",)), TABLES._replace(style="batch")),
            warm=("dask-bag", "dask"),
        ),
        Workload("sort", data.RECORDS.at, digests.of_bytes),
        Workload("tiny", data.PAGE.at, digests.of_lines, job_name="wordcount"),
    )
}
