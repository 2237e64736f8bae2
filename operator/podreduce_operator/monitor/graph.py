"""Lays a job's graph out from left to right: inputs, steps, outputs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from podreduce.model.status import StepStatus
from podreduce_operator.monitor.view import JobView
from podreduce_operator.monitor.wording import had_no_tasks

WIDTH, HEIGHT = 164, 66
COLUMN_GAP, ROW_GAP = 30, 14


@dataclass(eq=False)
class Box:
    kind: str
    """`input`, `step` or `output`."""
    label: str
    sources: list["Box"] = field(default_factory=list)
    step: StepStatus | None = None
    number: int = 0
    x: int = 0
    y: int = 0


class Graph(NamedTuple):
    boxes: list[Box]
    edges: list[str]
    """As SVG paths."""
    width: int
    height: int


def lay_out_graph(view: JobView) -> Graph | None:
    boxes = _boxes(view)
    if len(boxes) < 2:
        return None
    readers = defaultdict(list)
    for box in boxes:
        for source in box.sources:
            readers[source].append(box)
    # Each box goes just before its first reader, so that most edges span one column.
    columns: dict[int, list[Box]] = defaultdict(list)
    for box in reversed(boxes):
        box.x = min((reader.x for reader in readers[box]), default=0) - WIDTH - COLUMN_GAP
        columns[box.x].insert(0, box)
    for x in sorted(columns, reverse=True):
        level = {box: min((reader.y for reader in readers[box]), default=0) for box in columns[x]}
        free = 0
        for box in sorted(level, key=level.__getitem__):
            box.x, box.y = x - min(columns), max(free, level[box])
            free = box.y + HEIGHT + ROW_GAP
    edges = [_edge(source, box) for box in boxes for source in box.sources]
    width, height = max(box.x for box in boxes) + WIDTH, max(box.y for box in boxes) + HEIGHT
    return Graph(boxes, edges, width, height + ROW_GAP)


def _boxes(view: JobView) -> list[Box]:
    """Each comes after its sources. Until a job is planned, only its spec's paths are known."""
    if not view.status.steps:
        inputs = [Box("input", path) for path in view.inputs]
        job = Box("step", view.name, inputs)
        return [*inputs, job, *(Box("output", path, [job]) for path in view.outputs)]
    boxes: list[Box] = []
    steps: dict[int, Box] = {}
    for number, step in enumerate(view.status.steps):
        if _was_bypassed(step, view.status.steps[number + 1 :]):
            continue
        inputs = [Box("input", path) for path in step.inputs]
        earlier = [steps[before] for before in step.after if before in steps]
        steps[number] = Box("step", step.name, [*earlier, *inputs], step, number)
        boxes += [*inputs, steps[number]]
        if step.output:
            boxes.append(Box("output", step.output, [steps[number]]))
    return boxes


def _was_bypassed(step: StepStatus, later: Sequence[StepStatus]) -> bool:
    """As is the step that stores one side of a join, when the join reads both sides itself."""
    reads = {*step.inputs, *step.after}
    is_idle = had_no_tasks(step) and not step.output
    return is_idle and any(reads <= {*other.inputs, *other.after} for other in later)


def _edge(source: Box, reader: Box) -> str:
    """One that passes a column runs in the gap between two rows."""
    points = [(source.x + WIDTH, source.y + HEIGHT // 2), (reader.x, reader.y + HEIGHT // 2)]
    if reader.x - points[0][0] > COLUMN_GAP:
        gap = source.y + HEIGHT + ROW_GAP // 2
        points[1:1] = [(points[0][0] + COLUMN_GAP, gap), (reader.x - COLUMN_GAP, gap)]
    curves = (
        f"C{(x + to_x) // 2},{y} {(x + to_x) // 2},{to_y} {to_x},{to_y}"
        for (x, y), (to_x, to_y) in pairwise(points)
    )
    return f"M{points[0][0]},{points[0][1]} {' '.join(curves)}"
