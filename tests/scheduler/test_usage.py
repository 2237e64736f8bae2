import subprocess
import sys

import pytest

from podreduce.model.quantity import GIB, MIB
from podreduce.model.usage import Usage
from podreduce.tracker.meter import Meter
from podreduce_operator.scheduler import events
from podreduce_operator.scheduler.sizing import suggest_size


def test_usage_outlives_its_worker_and_its_scheduler(new_job):
    job = new_job().plan(4, 0)
    for worker in (0, 1):
        job.report(worker, usage=Usage(cpu_seconds_used=3, peak_slot_memory=(worker + 1) * MIB))
    job.tell(events.WorkerPlaced(1, "node1", reservation=events.Reservation(0, 2, GIB)))
    job.tell(events.WorkerLost(1, "gone", evicted=True), after=10)
    job.now += 100
    job.restore(job.orders)
    job.report(0, usage=Usage(cpu_seconds_used=4))
    assert job.status.usage == Usage(
        worker_seconds=10,
        cpu_seconds_reserved=20,
        cpu_seconds_used=7,
        memory_byte_seconds_reserved=10 * GIB,
        peak_slot_memory=2 * MIB,
    )


@pytest.mark.parametrize(
    ("cpus", "used", "memory", "peak", "has_spilled", "suggested"),
    [
        (1, 0.9, 1024, 400, False, []),
        (1, 0.9, 1024, 150, False, ["memory: 384Mi"]),
        (8, 0.95, 16384, 1000, False, ["cpu: 1 ", "memory: 1536Mi"]),
        (1, 0.9, 16384, 1000, True, []),
        (0.1, 0.95, 1024, 1000, True, ["cpu: 1 ", "memory: 1536Mi"]),
    ],
)
def test_a_request_that_is_far_off_gets_a_suggestion(
    cpus, used, memory, peak, has_spilled, suggested
):
    usage = Usage(
        worker_seconds=100,
        cpu_seconds_reserved=100 * cpus,
        cpu_seconds_used=100 * used,
        memory_byte_seconds_reserved=100 * memory * MIB,
        peak_worker_memory=peak * MIB,
    )
    suggestion = suggest_size(usage, 1, has_spilled=has_spilled)
    assert suggestion.count("a pod requests") == len(suggested)
    assert all(part in suggestion for part in suggested)
    assert not suggest_size(usage, 20, has_spilled=has_spilled)


@pytest.mark.skipif(sys.platform != "linux", reason="pods run Linux")
def test_the_meter_sees_a_peak_that_has_passed(tmp_path):
    code = "b'x' * 2**27; sum(range(10**7)); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True, **pipes) as slot:
        slot.stdout.readline()
        (tmp_path / str(slot.pid)).symlink_to(f"/proc/{slot.pid}")
        usage = Meter(tmp_path).read()
        slot.communicate(b"\n")
    assert 128 * MIB < usage.peak_slot_memory < 200 * MIB
    assert usage.cpu_seconds_used > 0
