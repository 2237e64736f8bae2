"""The columns of a result that has no rows to show them."""

import pyarrow as pa

from podreduce.storage import Storage
from podreduce.tasks.host import Assignment
from podreduce.tasks.plans import read_plan
from podreduce.tasks.storage import staging_for


def known_columns(assignment: Assignment, storage: Storage) -> pa.Schema | None:
    """Those of the job's aggregate, or of the input that it only converts."""
    worker, previous = assignment.worker, assignment.briefing.previous
    assert previous
    plan = read_plan(worker, staging_for(worker, storage), previous.round, previous.plan)
    if not plan.passes_tables:
        return plan.aggregate_columns
    return next((shape.schema for shape in plan.shapes.values() if shape.schema), None)
