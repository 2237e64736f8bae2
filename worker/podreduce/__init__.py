"""MapReduce jobs and pipelines. Start with `read` and `Job`, or with plain functions.

Names are imported on first use, because the operator and the tracker import this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from podreduce.inputs.user_source import Source, Split
    from podreduce.outputs.user_sink import Sink
    from podreduce.pipeline.dataset import Dataset, read
    from podreduce.pipeline.errors import JobFailed, PipelineError
    from podreduce.pipeline.job import Job
    from podreduce.pipeline.near_duplicates import near_dedup
    from podreduce.stages.context import (
        counters,
        earlier_counters,
        input_file,
        iteration,
        params,
        status,
    )
    from podreduce.stages.declarations import Command, Step, aggregate
    from podreduce.stages.functions.marks import batch, concurrent
    from podreduce.stages.loading import per_slot

__all__ = [
    "Command",
    "Dataset",
    "Job",
    "JobFailed",
    "PipelineError",
    "Sink",
    "Source",
    "Split",
    "Step",
    "aggregate",
    "batch",
    "concurrent",
    "counters",
    "earlier_counters",
    "input_file",
    "iteration",
    "near_dedup",
    "params",
    "per_slot",
    "read",
    "status",
]

_HOMES = {
    "outputs.user_sink": ("Sink",),
    "inputs.user_source": ("Source", "Split"),
    "pipeline.dataset": ("Dataset", "read"),
    "pipeline.errors": ("JobFailed", "PipelineError"),
    "pipeline.job": ("Job",),
    "pipeline.near_duplicates": ("near_dedup",),
    "stages.declarations": ("Command", "Step", "aggregate"),
    "stages.functions.marks": ("batch", "concurrent"),
    "stages.loading": ("per_slot",),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"podreduce has no {name!r}. It has {', '.join(__all__)}")
    home = next((home for home, names in _HOMES.items() if name in names), "stages.context")
    globals()[name] = getattr(import_module(f"podreduce.{home}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
