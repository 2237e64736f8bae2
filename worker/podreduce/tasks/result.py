"""A task's way to an output's sink."""

from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.sink import Resources, Sink, sink_for
from podreduce.storage import Storage
from podreduce.tasks.host import Assignment


def sink_of(assignment: Assignment, storage: Storage, output: OutputSpec) -> Sink:
    worker = assignment.worker
    resources = Resources(
        storage=storage,
        scratch=assignment.scratch,
        memory=worker.slot_memory,
        threads=worker.slots,  # Only the commit uses them, when the other slots are idle.
        pulse=assignment.pulse,
    )
    return sink_for(output, resources)
