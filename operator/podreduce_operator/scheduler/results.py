"""Accepting results: one attempt for each task, and one set of map outputs for all reducers."""

from podreduce.model.attempts import Kind
from podreduce.model.errors import Reason
from podreduce.model.orders import RoundResult
from podreduce.model.reports import Failure, Outcome, Result, RoundShape
from podreduce.model.spec.steps import MAX_STEPS
from podreduce.model.totals import Stat, Totals, add_totals, exceeds_limits
from podreduce_operator.scheduler.failures import fail_attempt
from podreduce_operator.scheduler.fleet import Run
from podreduce_operator.scheduler.instructions import Verdict
from podreduce_operator.scheduler.ledger import Ledger
from podreduce_operator.scheduler.round import PLAN
from podreduce_operator.scheduler.splits import Split, read_page
from podreduce_operator.scheduler.state import JobState
from podreduce_operator.scheduler.steps import when_planned, with_remarks, with_round


def handle_result(state: JobState, run: Run, result: Result) -> None:
    if result.failure:
        fail_attempt(state, run, result)
    elif run.task.kind is Kind.MAP:
        _accept_map(state, run, result)
    elif run.task.kind is Kind.REDUCE:
        _accept_reduce(state, run, result)
    elif run.task.kind in (Kind.PLAN, Kind.LOCATE):
        _accept_splits(state, run, result)
    elif run.task.kind is Kind.RESET and not result.outcome.committed:
        _start_again(state, run, result)
    else:
        _accept_ending(state, run, result)
    advance(state)


def _accept_ending(state: JobState, run: Run, result: Result) -> None:
    state.round.accept(run, result, state.now)
    if result.outcome.committed and state.may_be_publishing:
        state.record(failure=None)
    elif (failure := state.checkpoint.failure) and result.outcome.failed_task:
        state.record(failure=failure.model_copy(update={"task": result.outcome.failed_task}))
    state.end()


def _start_again(state: JobState, run: Run, result: Result) -> None:
    _accept(state, run, result)
    state.record(resetting=False, totals=Totals(), maps=0, reduces=0, last_step=0, warnings=())
    state.round.offer(PLAN)


def _reject(state: JobState, run: Run, result: Result, why: str) -> None:
    fail_attempt(state, run, result.model_copy(update={"failure": Failure(message=why)}))


def _accept(state: JobState, run: Run, result: Result) -> None:
    state.round.accept(run, result, state.now)
    state.health.record_success(run.worker.node)
    if steps := with_remarks(state.checkpoint, result.outcome):
        state.record(steps=steps)
    if str(run.task) in state.checkpoint.failures:
        failures = state.checkpoint.failures.items()
        state.record(failures={task: count for task, count in failures if task != str(run.task)})
    if len(state.round.done) > state.furthest:
        state.furthest, state.progressed_at = len(state.round.done), state.now
        state.interruptions.clear()
        if state.checkpoint.lost_workers:
            state.record(lost_workers=0)


def _accept_splits(state: JobState, run: Run, result: Result) -> None:
    outcome = result.outcome
    shape = outcome.shape if run.task.kind is Kind.PLAN else state.round.shape
    try:
        if shape is None:
            raise ValueError("no plan")
        splits = _read_splits(state, outcome, run.task.number, shape.maps)
    except (ValueError, IndexError) as error:
        _reject(state, run, result, f"the worker sent a malformed list of splits: {error}"[:200])
        return
    if _fails_limits(state, add_totals([state.checkpoint.totals, outcome.totals])):
        return
    _accept(state, run, result)
    if run.task.kind is Kind.PLAN:
        _begin_round(state, run.attempt.number, outcome, shape)
    state.round.locate(run.task.number, splits)
    state.needs_staffing = True


def _begin_round(state: JobState, plan: int, outcome: Outcome, shape: RoundShape) -> None:
    if state.round.number == 0:
        state.record(outputs=outcome.outputs, commit_id=outcome.commit_id)
    state.record(
        plan=plan,
        shape=shape,
        last_step=shape.step,
        steps=when_planned(state.checkpoint.steps, outcome, shape, state.now),
        totals=add_totals([state.checkpoint.totals, outcome.totals]),
    )
    state.round.lay_out(shape, state.now)
    if not shape.only_commits:
        tasks = f"{shape.maps} map and {shape.reduces} reduce tasks"
        state.notify("Planned", f"Step {shape.step + 1} has {tasks}")
    if outcome.warning:
        state.record(warnings=(*state.checkpoint.warnings, outcome.warning)[:MAX_STEPS])
        state.notify("DoubtfulResult", outcome.warning, warning=True)


def _read_splits(state: JobState, outcome: Outcome, page: int, maps: int) -> dict[int, Split]:
    if outcome.page is None:
        if maps:
            raise ValueError("no splits")
        return {}
    state.round.splits.learn(outcome.page.datanodes)
    return read_page(outcome.page, page, maps, state.topology)


def _accept_map(state: JobState, run: Run, result: Result) -> None:
    worker, outcome = run.worker, result.outcome
    parts = [worker.maps.written.totals, outcome.totals]
    stats = outcome.totals.stats
    if run.locality and (stats.get(Stat.LOCAL_BYTES) or stats.get(Stat.REMOTE_BYTES)):
        parts.append(Totals(stats={run.locality: 1}))
    totals = add_totals(parts)
    if _fails_limits(state, totals):
        return
    is_new_source = not worker.maps
    worker.maps.add(run.attempt, totals, worker.maps.written.digest + outcome.digest)
    _accept(state, run, result)
    split = state.round.splits.known.get(run.task.number)
    state.round.pace[Kind.MAP].record(result.seconds, split.size if split else 0)
    state.round.maps_changed_at = state.now
    state.seal_is_current = False
    if is_new_source:
        state.update_sources()


def _accept_reduce(state: JobState, run: Run, result: Result) -> None:
    worker, seal = run.worker, state.checkpoint.seal
    if seal is None or result.outcome.digest != seal.digest:
        if state.round.open_maps or run.assigned_at <= state.round.maps_changed_at:
            state.round.end(run, Verdict.LOST, state.now, result)
        else:
            _reject(state, run, result, "the reducer did not read the accepted map outputs")
        return
    totals = add_totals([worker.reduces.written.totals, result.outcome.totals])
    if _fails_limits(state, totals):
        return
    worker.reduces.add(run.attempt, totals, seal.digest)
    worker.failed_sources = 0
    _accept(state, run, result)
    since_the_maps = state.now - state.round.maps_changed_at
    state.round.pace[Kind.REDUCE].record(min(result.seconds, since_the_maps), 0)


def _fails_limits(state: JobState, *sums: Totals) -> bool:
    for totals in sums:
        if why := exceeds_limits(totals):
            state.fail(Reason.TASK_FAILED, why)
        elif (bad := totals.stats.get(Stat.BAD_RECORDS, 0)) > state.spec.max_bad_records:
            allowed = state.spec.max_bad_records
            state.fail(Reason.BAD_INPUT, f"{bad} records were bad, and maxBadRecords is {allowed}")
    return state.checkpoint.failure is not None


def advance(state: JobState) -> None:
    """Records the maps' checksum once they have all finished, and closes a finished round."""
    current = state.round
    if not current.planned or current.abandoned:
        return
    if current.shape.reduces and not current.open_maps and not state.seal_is_current:
        _seal(state)
    if not (current.open_reduces if current.shape.reduces else current.open_maps):
        _close_round(state)


def _seal(state: JobState) -> None:
    maps, earlier = state.accepted(Kind.MAP), state.checkpoint.seal
    state.seal_is_current = True
    if earlier and earlier.digest == maps.digest:
        return
    if _fails_limits(state, maps.totals, add_totals([state.checkpoint.totals, maps.totals])):
        return
    state.record(seal=maps)
    if earlier:
        state.notify("ReducersRestarted", "A rerun map gave other output, so all reducers rerun")
        state.round.revoke(state.now, Kind.REDUCE)
        for worker in state.fleet.all.values():
            state.round.forget_reduces(worker)


def _close_round(state: JobState) -> None:
    current, checkpoint = state.round, state.checkpoint
    maps, reduces = checkpoint.seal or state.accepted(Kind.MAP), state.accepted(Kind.REDUCE)
    totals = add_totals([maps.totals, reduces.totals])
    job_totals = add_totals([checkpoint.totals, totals])
    written = totals.stats.get(Stat.SHUFFLE_RECORDS_WRITTEN, 0)
    read = totals.stats.get(Stat.SHUFFLE_RECORDS_READ, 0)
    if written != read:
        state.fail(Reason.TASK_FAILED, f"maps wrote {written} records, but reducers read {read}")
    if _fails_limits(state, totals, job_totals):
        return
    current.revoke(state.now)
    state.record(
        round=current.number + 1,
        plan=None,
        shape=None,
        seal=None,
        attempt_ceiling=1,
        failures={},
        previous=RoundResult(
            round=current.number,
            plan=checkpoint.plan or 0,
            maps=maps.attempts,
            reduces=reduces.attempts,
            totals=totals,
        ),
        totals=job_totals,
        steps=with_round(checkpoint, totals, state.now),
        maps=checkpoint.maps + current.shape.maps,
        reduces=checkpoint.reduces + current.shape.reduces,
        committing=current.shape.last,
    )
    for worker in state.fleet.all.values():
        worker.maps, worker.reduces, worker.handovers = Ledger(), Ledger(), 0
        if not (worker.retired or current.shape.last):
            state.fleet.touch(worker)
    state.sources = ""
    state.open_round()
