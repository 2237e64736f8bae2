"""Runs a job's tasks one after another in this process, with no scheduler and no retries."""

import pickle
import secrets
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from podreduce.formats.chunks import Chunk
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.parts import PartsSource
from podreduce.inputs.source import plan_splits
from podreduce.model.attempts import Attempt, Kind, pack_attempts
from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.orders import Briefing, RoundResult
from podreduce.model.reports import Outcome, RoundShape
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.model.totals import Stat, Totals, add_totals
from podreduce.shuffle.server import ShuffleServer
from podreduce.stages.code import job_module
from podreduce.storage import Staging, Storage
from podreduce.storage.staging.layout import is_bad_records
from podreduce.tasks.commit import run_abort, run_commit
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.map import run_map
from podreduce.tasks.plan import run_plan
from podreduce.tasks.plans import forget_plans, read_plan
from podreduce.tasks.reduce import run_reduce
from podreduce.tasks.storage import staging_for
from podreduce.tasks.task_run import Task, sql_graphs


class Driver:
    def __init__(self, spec: JobSpec, scratch: Path, slot_memory: int, slots: int = 1) -> None:
        """`slots` is what the job is planned for."""
        self.totals = Totals()
        self._worker = Worker(
            spec=spec,
            job_name="test",
            job_uid=str(uuid.uuid4()),
            in_pod=False,
            node_names=frozenset(),
            slots=slots,
            job_slots=slots,
            slot_memory=slot_memory,
            scratch=scratch,
            shuffle_token=secrets.token_hex(),
        )
        self._worker.map_outputs.mkdir(parents=True)
        self._port = 0
        self._outputs: tuple[str, ...] = ()
        self._commit_id = ""

    def run_to_output(self) -> None:
        """Runs the job as it is specified, and commits its output."""
        result = None
        try:
            result = self._run_rounds(keep_types=False)
            commit = Attempt(result.round, Kind.COMMIT, 0, 0)
            self._run(run_commit, commit, Briefing(previous=result))
        except AttemptError:
            briefing = Briefing(previous=result, may_have_committed=bool(result))
            with suppress(AttemptError):
                if self._run(run_abort, Attempt(0, Kind.ABORT, 0, 0), briefing).committed:
                    return
            raise

    def run_to_memory(self) -> Iterator[Iterator[Chunk]]:
        """The last round's parts, as a further step would get them: with their types."""
        spec, storage = self._worker.spec, Storage()
        result = self._run_rounds(keep_types=True)
        files = self._home.files(result).items()
        parts = self._home.parts({path: file for path, file in files if not is_bad_records(path)})
        with job_module(spec.code or ""):  # Values may be of the job's own classes.
            for part in parts:
                source = PartsSource(storage, [part])
                splits = plan_splits([source], None, slots=1, job_slots=1)
                yield (c for split in splits for c in source.read(split, None, ReadOptions()))

    @property
    def _home(self) -> Staging:
        return staging_for(self._worker, OutputSpec(path=self._outputs[0]))

    def _run_rounds(self, keep_types: bool) -> RoundResult:
        worker, result = self._worker, None
        with closing(
            ShuffleServer(worker.map_outputs, worker.shuffle_token, "127.0.0.1")
        ) as server:
            self._port = server.port
            while True:
                attempt = Attempt(result.round + 1 if result else 0, Kind.PLAN, 0, 0)
                outcome = self._run(run_plan, attempt, Briefing(previous=result))
                shape, self._outputs = outcome.shape, self._outputs or outcome.outputs
                self._commit_id = self._commit_id or outcome.commit_id
                self.totals = add_totals([self.totals, outcome.totals])
                assert shape
                if shape.last and keep_types:
                    attempt = self._plan_without_output(attempt)
                server.offer(attempt.round, dict.fromkeys(range(shape.maps), 0))
                result = self._run_round(attempt, shape)
                if shape.last:
                    return result

    def _plan_without_output(self, attempt: Attempt) -> Attempt:
        staging, second = self._home, attempt._replace(number=1)
        plan = read_plan(self._worker, staging, attempt.round, attempt.number)
        staging.write_plan(second, pickle.dumps(replace(plan, job=replace(plan.job, outputs={}))))
        return second

    def _run_round(self, plan: Attempt, shape: RoundShape) -> RoundResult:
        briefing = Briefing(plan=plan.number)
        phases = ((run_map, Kind.MAP, shape.maps), (run_reduce, Kind.REDUCE, shape.reduces))
        totals = add_totals(
            self._run(task, Attempt(plan.round, kind, number, 0), briefing).totals
            for task, kind, count in phases
            for number in range(count)
        )
        self.totals = add_totals([self.totals, totals])
        allowance = self._worker.spec.max_bad_records
        if self.totals.stats.get(Stat.BAD_RECORDS, 0) > allowance:
            message = f"there are more bad records than maxBadRecords, {allowance}"
            raise JobError(Reason.BAD_INPUT, message)
        return RoundResult(
            round=plan.round,
            plan=plan.number,
            maps=pack_attempts(dict.fromkeys(range(shape.maps), 0)),
            reduces=pack_attempts(dict.fromkeys(range(shape.reduces), 0)),
            totals=totals,
        )

    def _run(self, task: Task, attempt: Attempt, briefing: Briefing) -> Outcome:
        scratch = self._worker.attempt_folder(attempt)
        scratch.mkdir()
        forget_plans()  # Any task may be the first that its slot runs.
        sql_graphs.clear()
        return task(
            Assignment(
                worker=self._worker,
                attempt=attempt,
                briefing=briefing.model_copy(
                    update={"outputs": self._outputs, "commit_id": self._commit_id}
                ),
                scratch=scratch,
                pulse=lambda *_, **__: None,
                own_shuffle_port=self._port,
                sources=tuple,
            )
        )
