"""Samples an attempt's stack, in wall time, so that waiting for a service shows too."""

import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType, FrameType

from podreduce.model.profiles import OURS, SUFFIX, YOURS, encode_profile
from podreduce.stages.blame import own_frames
from podreduce.storage.urls import join
from podreduce.tasks.host import Assignment
from podreduce.tasks.storage import storage_for

_SAMPLE_SECONDS = 0.004
_SWITCH_SECONDS = 0.0001
"""The longer the sampler waits for the GIL, the more it sees only the places that release it."""
_WAITING_FOR_MAPS = "Fetcher.__iter__ [fetch.py]"
"""An idle reducer would count the maps' time a second time, as podreduce's."""
_ASYNC_CALLS = "stages/functions/concurrent_calls.py"


@contextmanager
def profiling(assignment: Assignment, folder: str) -> Iterator[None]:
    """Writes a file for the attempt, whether or not it succeeds."""
    stacks: defaultdict[str, float] = defaultdict(float)
    is_over, thread, usual = threading.Event(), threading.get_ident(), sys.getswitchinterval()

    def sample() -> None:
        last = time.perf_counter()
        while not is_over.wait(_SAMPLE_SECONDS):
            stack, now = _stack(sys._current_frames(), thread), time.perf_counter()
            if not stack.endswith(_WAITING_FOR_MAPS):
                stacks[stack] += 1000 * (now - last)
            last = now

    sampler = threading.Thread(target=sample, daemon=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    sampler.start()
    try:
        yield
    finally:
        is_over.set()
        sampler.join()
        sys.setswitchinterval(usual)
        filesystem = storage_for(assignment).filesystem(folder)
        filesystem.make_folders(folder)
        name = f"{assignment.worker.job_uid}_{assignment.attempt}{SUFFIX}"
        filesystem.write_whole(join(folder, name), encode_profile(stacks))


def _stack(frames: dict[int, FrameType], thread: int) -> str:
    codes = _codes(frames[thread])
    if any(code.co_name == "_result" and code.co_filename.endswith(_ASYNC_CALLS) for code in codes):
        loop = next(each for each in threading.enumerate() if each.name == "podreduce-async")
        stack = _labelled(_codes(frames[loop.ident or 0]))
        return stack if stack.startswith(YOURS) else f"{YOURS};(waiting for async calls)"
    return _labelled(codes)


def _codes(frame: FrameType) -> tuple[CodeType, ...]:
    return tuple(reversed([each.f_code for each, _ in traceback.walk_stack(frame)]))


@cache
def _labelled(codes: tuple[CodeType, ...]) -> str:
    """It starts at the job's outermost function, or else at the task."""
    own = own_frames([code.co_filename for code in codes])
    task = (n for n, code in enumerate(codes) if "/podreduce/tasks/" in code.co_filename)
    labels = [YOURS if own else OURS]
    for depth in range(own[0] if own else next(task, 0), len(codes)):
        code = codes[depth]
        file = code.co_filename.rpartition("/")[2]
        place = f"({file}:{code.co_firstlineno})" if depth in own else f"[{file}]"
        labels.append(f"{code.co_qualname} {place}".replace(";", ","))
    return ";".join(labels)
