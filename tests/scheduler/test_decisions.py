import pytest

from podreduce.model.errors import Reason
from podreduce.model.orders import Accepted, Orders
from podreduce.model.reports import (
    Datanode,
    Phase,
    Progress,
    Report,
    Result,
    RoundShape,
    SplitPage,
    Stored,
)
from podreduce.model.status import JobPhase
from podreduce.model.totals import Stat, Totals
from podreduce_operator.scheduler import events
from podreduce_operator.scheduler.topology import Topology

TWO_SPLITS = SplitPage(splits="1 1")


def failure_of(job):
    return job.scheduler.state.checkpoint.failure


def test_a_small_job_ends_in_its_first_pod(new_job):
    job = new_job().plan(2, 1, input_bytes=1000)
    for expected in ("0-map-0-0", "0-map-1-0", "0-reduce-0-0", "1-commit-0-0"):
        assert job.given(0) == expected
        job.finish(0)
    assert job.status.phase is JobPhase.SUCCEEDED
    assert list(job.orders) == [0]


def test_a_small_job_that_turns_out_slow_gets_more_pods(new_job):
    job = new_job().plan(8, 1, input_bytes=1000)
    job.report(0, after=2)
    assert list(job.orders) == [0, 1]


def planned_away_from_its_data(job):
    """The first pod is on node0, the splits are on node1, and the budget has yet to answer."""
    job.scheduler.state.topology.nodes = {"node1": "node1"}
    job.tell(events.Granted(1))
    job.report(0)
    page = SplitPage(datanodes=[Datanode(address="node1")], splits="1:0 1:0")
    job.finish(0, shape=RoundShape(step=0, maps=2, reduces=0, input_bytes=2**30), page=page)
    return job


def test_splits_are_kept_for_local_workers_that_are_yet_to_be_granted(new_job):
    job = planned_away_from_its_data(new_job(workers=3))
    assert job.given(0) == ""
    job.tell(events.Granted(3))
    job.report(1)
    assert (job.orders[1].preferred_node, job.given(1)) == ("node1", "0-map-0-0")


@pytest.mark.parametrize(("spec", "wait"), [({}, 3), ({"localityWaitSeconds": 60}, 60)])
def test_splits_are_read_from_afar_once_the_wait_for_a_grant_is_over(new_job, spec, wait):
    job = planned_away_from_its_data(new_job(workers=3, **spec))
    job.report(0, after=wait - 1)
    assert job.given(0) == ""
    job.report(0, after=1)
    assert job.given(0) == "0-map-1-0"


def test_a_failed_task_is_retried_on_another_node(new_job):
    job = new_job().plan(4, 0)
    job.fail(0)
    assert job.given(0) == "0-map-2-0"
    job.finish(1)
    assert job.given(1) == "0-map-0-1"


def test_a_task_that_keeps_failing_fails_the_job_after_an_abort(new_job):
    job = new_job(workers=1, maxAttempts=2).plan(3, 1)
    job.fail(0)
    job.fail(0, "Traceback\nValueError: no", log="last words")
    assert job.given(0) == "0-abort-0-0"
    assert job.status.phase is JobPhase.RUNNING
    job.finish(0)
    [condition] = job.status.conditions
    assert (condition.type, condition.reason) == ("Failed", "TaskFailed")
    assert condition.message == "map 0 failed 2 times: Traceback\nValueError: no"
    assert job.status.failure.log == "last words"


def test_a_failure_counts_once_though_its_orders_were_never_written(new_job):
    job = new_job(workers=1, maxAttempts=2)
    job.report(0)
    before = dict(job.orders)
    job.fail(0)
    job.restore(before)
    assert job.given(0) == "0-plan-0-0"
    job.fail(0)
    assert (job.status.failed_attempts, failure_of(job)) == (1, None)
    job.fail(0)
    assert failure_of(job).message.startswith("plan failed 2 times")


def test_a_fatal_failure_is_not_retried(new_job):
    job = new_job()
    job.report(0)
    job.fail(0, "no such input", fatal=Reason.INPUT_NOT_FOUND)
    assert failure_of(job).reason is Reason.INPUT_NOT_FOUND


@pytest.mark.parametrize(("storage", "avoided"), [(False, True), (True, False)])
def test_a_node_that_keeps_failing_is_avoided_unless_storage_is_to_blame(new_job, storage, avoided):
    job = new_job().plan(10, 0)
    for _ in range(3):
        job.fail(0, storage=storage)
    assert (job.given(0) == "") == avoided


def test_lost_workers_use_no_attempts_but_have_their_own_bound(new_job):
    job = new_job(workers=1, maxAttempts=1, maxLostWorkers=5).plan(1, 1)
    for worker in range(5):
        job.tell(events.WorkerLost(worker, "evicted"), after=1)
        job.report(worker + 1)
        assert job.given(worker + 1) == f"0-map-0-{worker + 1}"
    job.tell(events.WorkerLost(5, "evicted"), after=1)
    assert failure_of(job).reason is Reason.WORKERS_LOST


def test_a_pod_that_runs_out_of_memory_costs_its_attempt(new_job):
    job = new_job(workers=1, maxAttempts=1).plan(1, 1)
    job.tell(events.WorkerLost(0, "out of memory (1Gi)", crashed=True))
    assert failure_of(job).message == "map 0 failed once: out of memory (1Gi)"


def test_silence_is_death_only_after_a_direct_read(new_job):
    job = new_job(workers=1).plan(1, 0)
    job.tell(after=21)
    assert (job.checks, job.orders[0].retired) == ([0], False)
    job.tell(events.WorkerChecked(0))
    assert job.orders[0].retired


def test_a_silent_workers_node_gets_no_new_pods_and_loses_those_that_are_starting(new_job):
    job = new_job()
    job.report(0)
    job.finish(0, shape=RoundShape(step=0, maps=2, reduces=0, input_bytes=2**30), page=TWO_SPLITS)
    job.tell(events.WorkerPlaced(1, "node0"))
    job.tell(events.WorkerChecked(0), after=21)
    assert [orders.retired for orders in job.orders.values()] == [True, True, False, False]
    assert job.scheduler.state.health.bad_for_pods == {"node0"}


def test_a_silent_worker_whose_node_was_never_seen_rules_out_no_node(new_job):
    job = new_job()
    job.tell(events.WorkerReported(0, Report(heartbeat=1, slots=1, address="10.0.0.1:1")))
    job.tell(events.WorkerChecked(0), after=21)
    assert job.orders[0].retired
    assert not job.scheduler.state.health.bad_for_pods


def test_an_outage_gives_fresh_grace(new_job):
    job = new_job(workers=1).plan(1, 0)
    job.tell(events.ContactRestored(), events.WorkerChecked(0), after=60)
    assert not job.orders[0].retired


def test_a_worker_that_comes_back_changes_nothing(new_job):
    job = new_job(workers=1).plan(1, 0)
    job.tell(events.WorkerLost(0, "silent"))
    job.report(0, Result(attempt="0-map-0-0"))
    assert job.status.maps.succeeded == 0


@pytest.mark.parametrize(("phase", "reruns"), [(Phase.COPY, True), (Phase.REDUCE, False)])
def test_lost_maps_run_again_only_while_a_reducer_needs_them(new_job, phase, reruns):
    job = new_job().plan(2, 1)
    job.finish(0)
    job.finish(1)
    job.report(0, running=[Progress(attempt="0-reduce-0-0", slot=0, phase=phase)])
    job.tell(events.WorkerLost(1, "deleted"))
    assert job.given(0) == ("0-map-1-1" if reruns else "0-reduce-0-0")


def test_a_failed_fetch_replaces_the_source_at_no_cost_to_the_reducer(new_job):
    job = new_job(maxAttempts=1).plan(2, 1)
    job.finish(0)
    job.finish(1)
    job.fail(0, source="10.0.0.1:1")
    assert job.orders[1].retired
    assert (job.given(0), failure_of(job)) == ("0-map-1-1", None)


def test_records_lost_in_the_shuffle_fail_the_job(new_job):
    job = new_job(workers=1).plan(1, 1)
    job.finish(0, totals=Totals(stats={Stat.SHUFFLE_RECORDS_WRITTEN: 5}))
    job.finish(0, totals=Totals(stats={Stat.SHUFFLE_RECORDS_READ: 4}))
    assert failure_of(job).message == "maps wrote 5 records, but reducers read 4"


def test_the_allowance_for_bad_records_is_for_the_whole_job(new_job):
    job = new_job(maxBadRecords=3).plan(2, 0)
    for worker in (0, 1):
        job.finish(worker, totals=Totals(stats={Stat.BAD_RECORDS: 2}))
    assert failure_of(job).message == "4 records were bad, and maxBadRecords is 3"


@pytest.mark.parametrize(
    ("counters", "message"),
    [
        (lambda worker: {f"{worker}-{n}": 1 for n in range(100)}, "more than 120 counters"),
        (lambda worker: {"sum": 2**62}, "does not fit in 64 bits"),
    ],
)
def test_counters_past_their_limits_fail_the_job_with_a_valid_status(new_job, counters, message):
    job = new_job().plan(2, 0)
    for worker in (0, 1):
        job.finish(worker, totals=Totals(counters=counters(worker)))
    assert message in failure_of(job).message
    assert len(job.status.counters) <= 120


def test_many_long_failures_leave_the_checkpoint_small(new_job):
    job = new_job(maxAttempts=100, speculation=False).plan(2000, 0)
    for _ in range(1500):
        job.fail(0, "x" * 6000, storage=True)
    assert job.status.failed_attempts == 1500
    assert len(job.scheduler.state.checkpoint.model_dump_json()) < 10_000


@pytest.mark.parametrize("splits", ["1", "1:7 1", "1 :", "1 1 1"])
def test_a_forged_plan_is_a_failed_attempt(new_job, splits):
    job = new_job()
    job.report(0)
    job.finish(0, shape=RoundShape(step=0, maps=2, reduces=1), page=SplitPage(splits=splits))
    assert job.given(0) == "0-plan-0-1"


def test_the_deadline_fails_a_job(new_job):
    job = new_job(activeDeadlineSeconds=10).plan(2, 0)
    job.report(0, after=11)
    assert failure_of(job).reason is Reason.DEADLINE_EXCEEDED


def test_nothing_interrupts_a_commit(new_job):
    job = new_job(workers=1, activeDeadlineSeconds=10).plan(1, 0)
    job.finish(0)
    suspended = job.spec.model_copy(update={"suspend": True})
    job.tell(events.SpecChanged(suspended), events.Stopped(Reason.CANCELLED, "no"), after=11)
    assert job.given(0) == "1-commit-0-0"
    job.finish(0)
    assert job.status.phase is JobPhase.SUCCEEDED


def with_a_failed_commit(new_job):
    job = new_job(workers=1, maxAttempts=1).plan(1, 0)
    job.finish(0)
    job.fail(0, "no answer")
    assert job.given(0) == "1-abort-0-0"
    return job


@pytest.mark.parametrize(("committed", "ending"), [(True, "Complete"), (False, "Failed")])
def test_after_a_failed_commit_the_output_decides(new_job, committed, ending):
    job = with_a_failed_commit(new_job)
    job.finish(0, committed=committed)
    assert [condition.type for condition in job.status.conditions] == [ending]
    assert (job.status.failure is None) == committed


def test_a_commit_that_nobody_could_check_is_said_to_be_in_doubt(new_job):
    job = with_a_failed_commit(new_job)
    job.fail(0, "no answer")
    assert job.status.phase is JobPhase.FAILED
    assert "whether the commit had finished" in job.status.failure.message


def test_a_worker_cannot_claim_a_commit_that_was_never_decided(new_job):
    job = new_job(workers=1, maxAttempts=1).plan(1, 0)
    job.fail(0)
    job.finish(0, committed=True)
    assert job.status.phase is JobPhase.FAILED


def test_a_job_that_is_made_suspended_starts_nothing(new_job):
    job = new_job(suspend=True)
    assert (job.orders, job.status.phase) == ({}, JobPhase.SUSPENDED)


@pytest.mark.parametrize(("queued", "phase"), [(False, JobPhase.FAILED), (True, JobPhase.PENDING)])
def test_a_pod_that_cannot_start_fails_the_job_unless_it_waits_its_turn(new_job, queued, phase):
    job = new_job(startDeadlineSeconds=30)
    job.tell(events.WorkerStuck(0, "the cause", queued=queued), after=1)
    assert "the cause" in job.status.message
    job.tell(after=31)
    assert job.status.phase is phase
    assert queued or failure_of(job).message == "no worker started in 30 s: the cause"


def test_a_smaller_share_drains_a_worker_without_killing_its_task(new_job):
    job = new_job().plan(10, 0)
    job.tell(events.Granted(1))
    assert job.given(1) == "0-map-1-0"
    job.finish(1, after=1)
    assert job.orders[1].retired
    assert job.status.maps.succeeded == 1


def test_idle_workers_go_unless_they_hold_map_outputs(new_job):
    job = new_job(workers=3, speculation=False).plan(3, 0)
    holding = new_job(workers=3, speculation=False).plan(3, 1)
    for each in (job, holding):
        each.finish(1)
        each.finish(2)
        each.report(0, after=6)
    assert [orders.retired for orders in job.orders.values()] == [False, True, True]
    assert not any(orders.retired for orders in holding.orders.values())


def test_a_worker_with_large_map_outputs_is_idle_for_longer_before_it_copies_them(new_job):
    job = new_job(workers=3, speculation=False).plan(3, 1)
    job.finish(1, totals=Totals(stats={Stat.SPILLED_BYTES: 10**11}))
    job.finish(2, totals=Totals(stats={Stat.SPILLED_BYTES: 10**11}))
    job.tell(after=60)
    assert not any(orders.stores for orders in job.orders.values())
    job.tell(after=1000)
    assert any(orders.stores for orders in job.orders.values())


def with_a_thousand_workers(new_job):
    job = new_job(workers=1000)
    job.restore({number: Orders(worker=number) for number in range(1000)})
    job.report(0)
    return job


def test_a_silent_worker_among_a_thousand_is_noticed_within_30_seconds(new_job):
    job = with_a_thousand_workers(new_job)
    job.tell(after=2 * job.orders[0].heartbeat_seconds)
    assert job.checks == []
    job.tell(after=27 - job.now)
    assert job.checks == [0]
    assert 1000 / job.orders[0].heartbeat_seconds <= 100


def test_a_worker_keeps_its_long_heartbeat_when_the_job_shrinks(new_job):
    job = with_a_thousand_workers(new_job)
    job.restore({0: job.orders[0]})
    job.report(0)
    job.tell(after=20)
    assert job.checks == []


def test_a_plan_that_names_countless_datanodes_leaves_the_orders_small(new_job):
    job = new_job()
    job.scheduler.state.topology.nodes = {"node0": "node0"}
    job.report(0)
    datanodes = [Datanode(address=f"{number:0250}", host="node0") for number in range(6000)]
    page = SplitPage(datanodes=datanodes, splits="1:0")
    job.finish(0, shape=RoundShape(step=0, maps=1, reduces=1), page=page)
    assert job.given(0) == "0-map-0-0"
    assert len(job.orders[0].model_dump_json()) < 100_000


@pytest.mark.parametrize("reduces", [0, 1])
def test_a_round_whose_own_sum_overflows_is_not_written_down(new_job, reduces):
    job = new_job().plan(2, reduces)
    job.scheduler.state.record(totals=Totals(counters={"sum": -(2**62)}))
    for worker in (0, 1):
        job.finish(worker, totals=Totals(counters={"sum": 2**62}))
    assert "does not fit in 64 bits" in failure_of(job).message


def test_a_speculative_map_reads_over_the_network_only_for_a_gain_above_the_locality_wait(new_job):
    job = new_job()
    job.scheduler.state.topology.nodes = {"node0": "node0", "node1": "node1"}
    job.report(0)
    page = SplitPage(datanodes=[Datanode(address=f"node{n}") for n in (0, 1)], splits="1:0 1:1")
    job.finish(0, shape=RoundShape(step=0, maps=2, reduces=0, input_bytes=2**30), page=page)
    job.report(1)
    job.finish(1, after=1)
    job.report(0, after=2)
    assert job.given(1) == ""
    job.report(0, after=1.5)
    assert job.given(1) == "0-map-0-1"


def holding_two_outputs(new_job):
    """Returns the job, and worker 0's accepted maps after the first."""
    job = new_job(workers=1).plan(3, 1)
    job.finish(0, digest=5)
    first = job.orders[0].maps
    job.finish(0, digest=7)
    return job, first


def test_a_lost_worker_keeps_the_outputs_that_it_stored_with_their_digest(new_job):
    job, first = holding_two_outputs(new_job)
    job.report(0, stored=Stored(handovers=1, maps=first))
    job.tell(events.WorkerLost(0, "gone", evicted=True))
    job.restore(job.orders)
    assert (job.orders[0].maps, job.orders[0].handovers) == (first, 1)
    assert (job.scheduler.state.sources, job.status.maps.succeeded) == ("staging/0/1", 1)


@pytest.mark.parametrize("forged", ["2", "0@1", "0-99999999999999", "x", "zAAAA", "0,0,0"])
def test_a_worker_cannot_claim_to_have_stored_what_it_never_held(new_job, forged):
    job, _ = holding_two_outputs(new_job)
    job.report(0, stored=Stored(handovers=1, maps=Accepted(attempts=forged)))
    job.tell(events.WorkerLost(0, "gone", evicted=True))
    assert job.status.maps.succeeded == 0


def test_an_evicted_worker_is_replaced_at_once_but_not_on_its_own_word(new_job):
    job, _ = holding_two_outputs(new_job)
    job.report(0, leaving=True, after=1)
    assert (list(job.orders), job.orders[0].leaving) == ([0], True)
    job.tell(events.WorkerEvicted(0, "preempted", job.now + 20))
    assert (list(job.orders), job.given(0)) == ([0, 1], "0-map-2-0")
    assert "Worker 0 is handing over its work: preempted" in job.status.message


def test_an_eviction_for_its_own_memory_counts_though_the_worker_handed_over(new_job):
    job = new_job(workers=1, maxAttempts=1).plan(1, 1)
    job.report(0, leaving=True, after=1)
    job.tell(events.WorkerLost(0, "used too much", crashed=True), after=1)
    assert failure_of(job).message == "map 0 failed once: used too much"


def test_a_slow_hand_over_does_not_keep_a_job_over_its_share(new_job):
    job = new_job().plan(5, 1)
    job.finish(0)
    job.finish(1)
    job.tell(events.Granted(1))
    job.finish(1, after=1)
    job.report(1, after=20)
    assert (job.orders[1].stores, job.orders[1].retired) == (True, False)
    job.report(1, after=6)
    assert job.orders[1].retired


@pytest.mark.parametrize("has_run", [False, True])
def test_a_job_waits_hours_for_a_node_that_is_coming_or_that_it_once_had(new_job, has_run):
    job = new_job(workers=1)
    if has_run:
        job.plan(1, 0).tell(events.WorkerLost(0, "gone", evicted=True))
    else:
        job.tell(events.NodeExpected(0))
    job.tell(events.WorkerStuck(int(has_run), "no node", needs_node=True), after=1)
    job.tell(after=3600)
    assert failure_of(job) is None
    assert ("no node" if has_run else "being provisioned") in job.status.message
    job.tell(after=6 * 3600)
    assert failure_of(job).reason is Reason.WORKERS_NOT_STARTED


@pytest.mark.parametrize("unanswered", [True, False])
def test_a_pod_that_no_kubelet_takes_up_soon_goes_to_another_node(new_job, unanswered):
    job = new_job()
    job.tell(events.WorkerPlaced(0, "node0", unanswered))
    job.tell(after=9)
    assert job.orders[0].retired == unanswered
    assert bool(job.scheduler.state.health.bad_for_pods) == unanswered


def test_a_pod_that_is_stuck_on_one_node_does_not_stop_replacements(new_job):
    job = new_job()
    job.report(0)
    job.finish(0, shape=RoundShape(step=0, maps=2, reduces=0, input_bytes=2**30), page=TWO_SPLITS)
    job.tell(events.WorkerPlaced(1, "broken"), events.WorkerStuck(1, "FailedCreatePodSandBox"))
    job.tell(events.WorkerLost(0, "its pod was deleted", evicted=True))
    job.tell(after=61)
    assert [orders.retired for orders in job.orders.values()] == [True, True, False, False]
    assert job.scheduler.state.health.bad_for_pods == {"broken"}


def test_a_slow_abort_is_retried_while_there_is_a_worker(new_job):
    job = new_job(workers=1).plan(1, 0)
    job.fail(0, fatal=Reason.BAD_INPUT)
    job.now += 120
    job.fail(0, "the storage doesn't answer")
    assert job.given(0) == "0-abort-0-1"
    assert not job.status.phase.finished


def test_a_long_commit_keeps_no_idle_workers(new_job):
    job = new_job(workers=3, speculation=False).plan(3, 0)
    for worker in range(3):
        job.finish(worker)
    job.tell(after=6)
    assert [job.given(n) for n, orders in job.orders.items() if not orders.retired] == [
        "1-commit-0-0"
    ]


def test_time_spent_suspended_is_not_a_stall(new_job):
    job = new_job(suspend=True)
    job.tell(events.SpecChanged(job.spec.model_copy(update={"suspend": False})), after=7200)
    assert job.scheduler.state.progressed_at == job.now


def test_the_first_number_of_an_address_is_not_a_short_host_name():
    topology = Topology(nodes={"10": "10.0.0.5", "10.0.0.5": "10.0.0.5", "db": "db.example.com"})
    hosts = ("10.9.9.9", "10.0.0.5", "db.other.com")
    found = [topology.node_of(Datanode(address="10.9.9.9", host=host)) for host in hosts]
    assert found == [None, "10.0.0.5", "db.example.com"]
