"""What a job's code can use. A job of plain functions needs none of it.

Names are imported on first use, because the operator and the tracker import this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    "Step",
    "aggregate",
    "batch",
    "concurrent",
    "counters",
    "earlier_counters",
    "input_file",
    "iteration",
    "params",
    "per_slot",
    "status",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"podreduce has no {name!r}. It has {', '.join(__all__)}")
    home = "declarations" if name in ("Command", "Step", "aggregate") else "context"
    home = "functions.marks" if name in ("batch", "concurrent") else home
    home = "loading" if name == "per_slot" else home
    globals()[name] = getattr(import_module(f"podreduce.stages.{home}"), name)
    return globals()[name]
