import pytest

from podreduce.storage.staging import by_copy, by_rename, publisher
from podreduce.storage.staging import job as staging_job
from podreduce_operator.scheduler import job, ledger, restore, results, round, state
from podreduce_operator.scheduler.instructions import Verdict
from tests.simulator.check import check_seed
from tests.simulator.graph_jobs import check_graph_seed

SEEDS = range(600)


@pytest.mark.parametrize("first", SEEDS[:300:100])
def test_every_job_ends_with_the_exact_result(first):
    for seed in range(first, first + 100):
        try:
            check_seed(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error


def test_a_graph_with_several_outputs_is_exact_however_often_it_is_killed_and_run_again():
    for seed in range(30):
        try:
            check_graph_seed(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error


def keep_the_first_seal(patch):
    seal = results._seal
    patch.setattr(results, "_seal", lambda state: state.checkpoint.seal or seal(state))


def let_other_attempts_run_on(patch):
    def accept(self, run, result, now):
        self.mark_done(run.task)
        self.end(run, Verdict.ACCEPTED, now, result)

    patch.setattr(round.Round, "accept", accept)


def reuse_attempt_numbers(patch):
    open_round = state.JobState.open_round
    patch.setattr(state.JobState, "open_round", lambda self, **_: open_round(self))


def trust_lost_map_outputs(patch):
    patch.setattr(round.Round, "forget_maps", lambda *_: None)


def keep_outputs_that_were_never_stored(patch):
    patch.setattr(ledger.Ledger, "cut_back_to", lambda self, _: self)


def forget_reducers_on_restore(patch):
    restore_ledgers = restore._restore_ledgers

    def maps_only(state, worker, orders):
        restore_ledgers(
            state, worker, orders.model_copy(update={"reduces": worker.reduces.written})
        )

    patch.setattr(restore, "_restore_ledgers", maps_only)


def never_give_way(patch):
    patch.setattr("podreduce_operator.scheduler.fleet.Run.fetching", property(lambda run: False))


def blame_workers_for_outages(patch):
    patch.setattr(job, "is_silent", lambda worker, now, _: now - worker.heard_at > 1)


def publish_unverified(patch):
    for module in (by_copy, by_rename, publisher, staging_job):
        patch.setattr(module, "verified", lambda _, found: found)


def leave_the_operator_pending(patch):
    patch.setattr("tests.simulator.world.World.make_room_for_the_operator", lambda _: None)


def keep_the_old_versions_totals(patch):
    def start_again(state, run, result):
        results._accept(state, run, result)
        state.record(resetting=False)
        state.round.offer(round.PLAN)

    patch.setattr(results, "_start_again", start_again)


@pytest.mark.parametrize(
    "plant",
    [
        keep_the_first_seal,
        let_other_attempts_run_on,
        reuse_attempt_numbers,
        trust_lost_map_outputs,
        keep_outputs_that_were_never_stored,
        forget_reducers_on_restore,
        never_give_way,
        blame_workers_for_outages,
        publish_unverified,
        leave_the_operator_pending,
        keep_the_old_versions_totals,
    ],
)
def test_the_simulator_finds_a_planted_bug(plant, monkeypatch):
    plant(monkeypatch)
    monkeypatch.setattr("tests.simulator.world.TIME_LIMIT", 1500)
    with pytest.raises((AssertionError, KeyError)):
        for seed in SEEDS:
            check_seed(seed)
