"""Policies that show over a whole job, in virtual time."""

import pytest

from podreduce.model.status import JobPhase
from tests.simulator.scenario import Scenario
from tests.simulator.world import World


def run(**scenario):
    world = World(Scenario(**scenario))
    status = world.run()
    assert status.phase is JobPhase.SUCCEEDED, status.failure
    return world, status


@pytest.mark.parametrize("replication", [1, 2, 3])
def test_maps_run_beside_their_blocks(replication):
    _, status = run(
        rounds=[(400, 4)], nodes=8, workers=8, replication=replication, task_seconds=0.5
    )
    assert status.locality.node_local >= 0.95 * 400


def test_pods_go_to_the_one_node_with_the_data():
    world, status = run(rounds=[(12, 1)], data_nodes=1, workers=3)
    assert status.locality.node_local == 12
    assert [worker.node for worker in world.workers.values()][1:] == ["node0"] * 3


def test_the_only_pod_moves_to_the_data():
    _, status = run(rounds=[(4, 1)], data_nodes=1, workers=1)
    assert status.locality.node_local == 4


def test_a_cordoned_nodes_rack_comes_next():
    _, status = run(rounds=[(8, 1)], data_nodes=1, cordoned=("node0",), task_seconds=0.5)
    assert (status.locality.rack_local, status.locality.off_rack) == (8, 0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rounds", [[(24, 0)], [(24, 8)], [(8, 4)], [(100, 4)]])
def test_a_slow_worker_costs_at_most_half_again(rounds, seed):
    job = {"seed": seed, "rounds": rounds, "replication": 0, "slots": 1, "task_seconds": 10}
    without, _ = run(**job, workers=3)
    with_it, _ = run(**job, workers=4, slow_workers=(2,))
    assert with_it.now <= 1.5 * without.now


def test_without_speculation_no_task_runs_twice():
    world, _ = run(rounds=[(9, 3)], slow_workers=(1,), spec={"speculation": False})
    assert {attempt.number for attempt in world.audit.worker_of} == {0}


def test_one_slot_is_enough_even_after_a_loss():
    run(rounds=[(5, 3)], workers=1, slots=1, faults=[(14, "delete_pod")])


def test_a_restarted_operator_repeats_no_task():
    world, _ = run(rounds=[(12, 4)], faults=[(t, "kill_operator") for t in (3, 5, 7, 9)])
    tasks = [attempt[:3] for attempt in world.audit.worker_of if attempt.kind in ("map", "reduce")]
    assert world.audit.repeats == 0
    assert len(set(tasks)) == 16


def test_suspending_keeps_the_finished_steps():
    world, _ = run(rounds=[(3, 1), (30, 1)], replication=0, faults=[(12, "suspend")])
    first_step = [attempt for attempt in world.audit.worker_of if attempt[:2] == (0, "map")]
    assert len(first_step) == 3
    assert "Suspended" in [notice.reason for notice in world.notices]


def test_short_tasks_are_queued_so_that_slots_never_wait():
    one_slot = {"workers": 1, "slots": 1, "at_scale": True}
    world, _ = run(rounds=[(3000, 0)], replication=0, task_seconds=0.002, **one_slot)
    assert world.now < 1.5 + 3000 * 0.002 * 1.2


def work_done(world):
    return [attempt for attempt in world.audit.worker_of if attempt.kind in ("map", "reduce")]


@pytest.mark.parametrize("fault", ["evict", "shut_node_down"])
@pytest.mark.parametrize("seconds", [9, 19, 21])
def test_one_eviction_with_notice_repeats_no_finished_task(fault, seconds):
    job = {"rounds": [(24, 6)], "slots": 1, "spec": {"speculation": False}}
    world, status = run(**job, faults=[(seconds, fault)])
    assert world.audit.repeats == 0
    assert len(work_done(world)) <= 30 + 1
    assert (status.evictions, status.failed_attempts) == (1, 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("maps", "task_seconds"), [(24, 13), (120, 3)])
def test_steady_evictions_cost_little_and_use_up_no_allowance(seed, maps, task_seconds):
    job = {"seed": seed, "rounds": [(maps, 3)], "slots": 1, "task_seconds": task_seconds}
    job |= {"replication": 0, "spec": {"maxAttempts": 1, "maxLostWorkers": 0}}
    quiet, _ = run(**job)
    world, status = run(**job, faults=[(seconds, "evict") for seconds in range(10, 600, 10)])
    assert status.evictions >= 10
    assert world.now <= 1.5 * quiet.now
    assert len(work_done(world)) <= 1.3 * (maps + 3)


def test_what_was_stored_before_the_grace_period_ended_is_kept():
    job = {"rounds": [(30, 1)], "workers": 1, "slots": 1, "replication": 0, "task_seconds": 1}
    world, status = run(**job, grace_seconds=5.5, store_seconds=1, faults=[(21.5, "evict")])
    assert len(world.handovers) == 5
    assert 12 <= world.audit.repeats == status.redone_attempts <= 17


@pytest.mark.parametrize("fault", ["delete_pod", "crash_node"])
def test_a_job_advances_though_no_worker_lives_as_long_as_its_step(fault):
    faults = [(seconds, fault) for seconds in range(30, 3000, 30)]
    world, _ = run(rounds=[(40, 2)], workers=1, slots=1, replication=0, faults=faults)
    assert "StoringMapOutputs" in [notice.reason for notice in world.notices]
    assert world.now < 450


def test_a_task_that_outlasts_every_worker_fails_the_job_with_that_cause():
    faults = [(seconds, "evict") for seconds in range(60, 9000, 60)]
    world = World(Scenario(rounds=[(1, 0)], workers=1, task_seconds=300, faults=faults))
    assert "evictions ended map 0" in world.run().failure.message


def test_a_job_over_its_share_gives_up_workers_that_hold_map_outputs():
    world = World(Scenario(rounds=[(100, 2)], slots=1, spec={"speculation": False}))
    alive = []
    world.after(20, setattr, world, "share", 1)
    world.after(30, lambda: alive.extend(w for w in world.workers.values() if w.alive))
    assert world.run().phase is JobPhase.SUCCEEDED
    assert (len(alive), len(work_done(world))) == (1, 102)


@pytest.mark.parametrize(("data_nodes", "workers"), [(3, 3), (3, 10), (1, 3)])
def test_workers_move_to_a_node_that_was_full_at_first(data_nodes, workers):
    job = {"rounds": [(50 * workers, 2)], "workers": workers, "slots": 1, "data_nodes": data_nodes}
    world, status = run(**job, full_until={"node0": 6}, spec={"speculation": False})
    assert status.locality.node_local >= 0.9 * 50 * workers
    assert world.audit.repeats == 0


def test_a_node_that_never_has_room_is_tried_ever_less_often():
    job = {"rounds": [(300, 2)], "slots": 1, "data_nodes": 1}
    world, _ = run(**job, full_until={"node0": 9999})
    assert world.now < 1.15 * run(**job)[0].now
    assert len(world.workers) <= 14


@pytest.mark.parametrize("first_barred", [0, 1])
def test_a_job_that_is_barred_from_most_datanodes_wastes_little(first_barred):
    job = {"rounds": [(300, 2)], "slots": 1, "nodes": 12, "data_nodes": 6, "workers": 6}
    barred = {f"node{number}": 9999 for number in range(first_barred, 6)}
    world, _ = run(**job, full_until=barred)
    assert world.now < 1.1 * run(**job, cordoned=tuple(barred))[0].now
    assert len(world.workers) <= 6 + 3


@pytest.mark.parametrize("full", ["node0", "node1", "node2"])
def test_a_few_long_splits_wait_for_a_node_that_is_full_for_a_moment(full):
    job = {"rounds": [(3, 1)], "slots": 1, "task_seconds": 30}
    world = World(Scenario(**job, full_until={full: 6}))
    world._replicas[0] = [[0], [1], [2]]
    assert world.run().locality.node_local == 3
