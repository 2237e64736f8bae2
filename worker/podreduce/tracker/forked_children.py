"""Keeps a process that the job's code forks from carrying on with the task.

A child that left its function, as by `sys.exit`, would run the rest of the task or its clean-up on
the files and connections that it shares with the slot.
"""

import contextlib
import os
import sys
import traceback
from types import FrameType
from typing import Any, NoReturn


def confine_forked_children() -> None:
    os.register_at_fork(after_in_child=_end_with_the_jobs_function)


def _end_with_the_jobs_function() -> None:
    callers = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    modules = [str(frame.f_globals.get("__name__")) for frame in callers]
    ours = [depth for depth, name in enumerate(modules) if name.startswith("podreduce.")]
    # The children of multiprocessing never return, and tracing would slow them down.
    if not ours or modules[0].startswith("multiprocessing."):
        return
    caller = callers[ours[0]]
    has_raised = False

    def watch_function(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal has_raised
        has_raised |= event == "exception"
        if event == "return":  # Also for a `yield`, and for an exception that isn't caught.
            if argument is not None or not has_raised:
                _exit(None)
            # Only the caller can tell whether the exception was caught.
            caller.f_trace, caller.f_trace_opcodes = watch_caller, True
        return watch_function

    def watch_caller(frame: FrameType, event: str, argument: Any) -> NoReturn:
        is_failure = event == "exception" and not isinstance(argument[1], StopIteration)
        _exit(argument[1] if is_failure else None)

    callers[max(ours[0] - 1, 0)].f_trace = watch_function
    sys.settrace(lambda frame, event, argument: None)  # Turns tracing on, for those frames alone.


def _exit(error: BaseException | None) -> NoReturn:
    """With the status that Python would give, but without its clean-up."""
    status = 0 if error is None else 1
    with contextlib.suppress(OSError, ValueError):
        if isinstance(error, SystemExit) and isinstance(error.code, int | None):
            status = error.code or 0
        elif error:
            traceback.print_exception(error)
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)
