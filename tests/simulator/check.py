"""One seed, run to its end and judged."""

import re
import tempfile

from podreduce.model.errors import Reason
from podreduce.model.status import JobPhase
from tests.simulator.scenario import random_scenario
from tests.simulator.world import World

_HARMLESS_TO_RESULTS = {"kill_operator", "api_outage", "shrink_share"}


def check_seed(seed):
    scenario = random_scenario(seed)
    with tempfile.TemporaryDirectory() as folder:
        world = World(scenario, folder)
        status = world.run()
        if world.output:
            world.output.check(succeeded=status.phase is JobPhase.SUCCEEDED)

    if status.failure and status.failure.reason in (Reason.BAD_OUTPUT, Reason.OUTPUT_EXISTS):
        assert world.output.is_damaged, status.failure
    elif scenario.doomed:
        assert status.phase is JobPhase.FAILED
        assert status.failure.reason is Reason.TASK_FAILED
        assert not world.checkpoint.committing
    else:
        assert status.phase is JobPhase.SUCCEEDED, status.failure
        maps, reduces = map(sum, zip(*scenario.rounds, strict=True))
        assert (status.counters.get("map", 0), status.counters.get("reduce", 0)) == (maps, reduces)
        assert (status.maps.succeeded, status.reduces.succeeded) == (maps, reduces)

    for notice in world.notices:
        if silent := re.match(r"Worker (\d+) was lost: no heartbeat", notice.message):
            worker = world.workers[int(silent[1])]
            assert worker.disturbed or not worker.alive, "a healthy worker was declared dead"
    if not world.pod_news and {fault for _, fault in scenario.faults} <= _HARMLESS_TO_RESULTS:
        assert not (world.audit.repeats and not scenario.spec["speculation"]), "a task was repeated"
