"""MapReduce jobs and pipelines. Start with `read` and `Job`, or with plain functions.

Names are imported on first use, because the operator and the tracker import this package too.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
_BLAS_TIMEOUT = "OPENBLAS_THREAD_TIMEOUT"


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"podreduce has no {name!r}. It has {', '.join(__all__)}")
    home = next((home for home, names in _HOMES.items() if name in names), "stages.context")
    with _quick_imports():
        if name == "read" and _is_called_by_script():
            import_module("podreduce.tracker.forking").expect_pipeline()
        globals()[name] = getattr(import_module(f"podreduce.{home}"), name)
    return globals()[name]


def _is_called_by_script() -> bool:
    """A script that starts a pipeline is likely to run it, so the slots' imports can begin."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("importlib"):
        frame = frame.f_back
    return frame.f_globals.get("__name__") == "__main__"


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Imports make no garbage, and numpy's new threads would spin on the other cores."""
    collects, has_timeout = gc.isenabled(), _BLAS_TIMEOUT in os.environ
    gc.disable()
    os.environ.setdefault(_BLAS_TIMEOUT, "20")  # They sleep after 2**20 idle cycles.
    try:
        yield
    finally:
        if not has_timeout:
            os.environ.pop(_BLAS_TIMEOUT, None)
        if collects:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
