"""Describes the task that failed a job, and narrows a local run to that task's input."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import replace

from podreduce.inputs.splits import Split
from podreduce.model.attempts import Attempt, Kind
from podreduce.model.errors import JobError, Reason
from podreduce.model.status import MAX_SPLIT_LENGTH, FailedTask
from podreduce.stages.graph import Graph
from podreduce.tasks.plans import Listing, Plan


def describe_task(plan: Plan, failed_attempt: str) -> FailedTask | None:
    attempt = Attempt.parse(failed_attempt) if failed_attempt else None
    if not attempt or attempt.kind not in (Kind.MAP, Kind.REDUCE) or plan.tasks.rewrites:
        return None
    task = FailedTask(step=plan.job.steps[plan.step][:300])
    if attempt.kind is Kind.REDUCE:
        return task
    split = plan.tasks.splits[attempt.task]
    if (given := plan.tasks.inputs[split.input]).is_result or given.join:
        return task
    own = [other for other in plan.tasks.splits[: attempt.task] if other.input == split.input]
    ranges = [(piece.file.url, piece.file.size, piece.start, piece.end) for piece in split.pieces]
    packed = base64.b64encode(zlib.compress(json.dumps([split.input, len(own), ranges]).encode()))
    is_short = len(packed) <= MAX_SPLIT_LENGTH
    return task.model_copy(update={"split": packed.decode()}) if is_short else task


def leading_to(
    task: FailedTask, graph: Graph, listings: Mapping[str, Listing]
) -> dict[str, Listing]:
    """The steps that the task depends on keep all of their input. The others get none."""
    narrowed = {}
    for name, listing in listings.items():
        if name == task.step and task.split:
            narrowed[name] = listing._replace(splits=[_same_split(task.split, listing)])
        elif any(node.name == task.step for node in graph.downstream(name)):
            narrowed[name] = listing
        else:
            narrowed[name] = listing._replace(splits=[])
    return narrowed


def _same_split(packed: str, listing: Listing) -> Split:
    """This machine may cut the files elsewhere, so its pieces are given the task's ranges."""
    feed, number, ranges = json.loads(zlib.decompress(base64.b64decode(packed)))
    splits = [split for split in listing.splits if split.input == feed]
    files = {(p.file.url, p.file.size): p for split in splits for p in split.pieces}
    try:
        if not ranges:
            return splits[int(number)]
        pieces = [
            files[url, size]._replace(start=start, end=end) for url, size, start, end in ranges
        ]
    except LookupError:
        problem = "the failed task's input has been changed or removed since the job ran"
        raise JobError(Reason.INPUT_NOT_FOUND, problem) from None
    return replace(splits[0], pieces=tuple(pieces), replicas=())
