"""Digests of all that a step's result depends on."""

import hashlib
import pickle
import re
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from podreduce.inputs.splits import Split
from podreduce.model.spec.shipping import PICKLED_JOB
from podreduce.resuming.choice import WantedStep
from podreduce.resuming.records import Fingerprints
from podreduce.stages.code import pickled_modules
from podreduce.stages.declarations import Command
from podreduce.stages.fingerprint import fingerprint
from podreduce.stages.graph import Graph, Node
from podreduce.tasks.host import Worker
from podreduce.tasks.plans import JobPlan

_DATE = re.compile(r"current_date|\btoday\s*\(", re.IGNORECASE)
_TIME = re.compile(
    r"(current_|transaction_|local)timestamp|\b(now|ago|pg_\w+_time)\s*\(", re.IGNORECASE
)
"""A test compares these with the engine's clock functions, and the macros that call them."""


def wanted_steps(worker: Worker, graph: Graph, job: JobPlan) -> list[WantedStep]:
    spec, files = worker.spec, _shipped_files(worker.working_folder)
    sources = {path: files.pop(path) for path in list(files) if path.suffix == ".py"}
    shipped = (path.with_suffix("").parts[0] for path in sources)
    modules = {*spec.origin.modules, *pickled_modules, *shipped}
    work = [_without_data(node) for node in graph.nodes]
    functions = [fingerprint(node, modules, code=True) for node in work]
    source = fingerprint([spec.code, spec.origin.source, sources, functions])
    settings = fingerprint([spec.params, files, spec.requirements, spec.workers.image])
    return [
        WantedStep(
            node.name,
            tuple(feed.source for feed in node.feeds if isinstance(feed.source, str)),
            Fingerprints(
                data=_data(node, job),
                declarations=fingerprint(_declarations(own)),
                functions=code,
                source=source,
                settings=settings,
            ),
            all(own.custom is None or own.version for own in job.listings[node.name].splits),
        )
        for node, own, code in zip(graph.nodes, work, functions, strict=True)
    ]


def inputs_digest(worker: Worker, job: JobPlan) -> str:
    """Equal for two runs with the same input files, params and output paths, whatever the code."""
    read = {
        item
        for listing in job.listings.values()
        for split in listing.splits
        for item in _contents(split)
    }
    paths = [output.path for output in job.outputs.values()]
    return fingerprint([read, worker.spec.params, paths])


def _without_data(node: Node) -> Node:
    feeds = tuple(replace(feed, source="") for feed in node.feeds)
    return replace(node, feeds=feeds, output=None)


def _declarations(value: object) -> object:
    """The value with None in place of each function, class and command."""
    if callable(value) or isinstance(value, Command):
        return None
    if is_dataclass(value):
        own = (getattr(value, field.name) for field in fields(value))
        return [type(value).__name__, *map(_declarations, own)]
    return list(map(_declarations, value)) if isinstance(value, tuple | list) else value


def _clock(node: Node, started_at: float) -> list[object]:
    """The date or time that the step's SQL reads, so that a stale result is not reused."""
    text, day = repr(_declarations(node)), datetime.fromtimestamp(started_at, UTC).date()
    return [value for pattern, value in ((_DATE, day), (_TIME, started_at)) if pattern.search(text)]


def _data(node: Node, job: JobPlan) -> str:
    """It names files, not splits, since another machine cuts the same files differently."""
    listing = job.listings[node.name]
    read = {f"{split.input} {item}" for split in listing.splits for item in _contents(split)}
    schemas = {feed: str(shape.schema) for feed, shape in listing.shapes.items()}
    sources = [feed.source for feed in node.feeds]
    # Parts that were written for a table fit only the columns and partitions that it had then.
    table = ascii(getattr(job.targets.get(node.name), "layout", None))
    clock = _clock(node, job.started_at)
    return fingerprint([sources, node.output, table, schemas, read, clock])


def _contents(split: Split) -> list[str]:
    if split.custom is not None:
        return [f"{fingerprint(pickle.loads(split.custom))} {split.version}"]
    return [
        f"{piece.file} {piece.detail and fingerprint(ascii(piece.detail))}"
        for piece in split.pieces
    ]


def _shipped_files(folder: Path) -> dict[Path, bytes]:
    digests = {}
    for path in folder.rglob("*"):
        if path.is_file() and path.name != PICKLED_JOB and "__pycache__" not in path.parts:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
            digests[path.relative_to(folder)] = digest
    return digests
