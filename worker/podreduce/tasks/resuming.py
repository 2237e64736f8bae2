"""Records a resumable job's work as it is finished, and starts the next run from that record."""

import pickle
from dataclasses import replace
from posixpath import basename

from podreduce.model.totals import Totals, add_totals
from podreduce.resuming import records
from podreduce.resuming.choice import Resumption, WantedStep, usable_steps
from podreduce.resuming.records import KeptJob, KeptStep, KeptTask
from podreduce.stages.context import EarlierRound
from podreduce.stages.fingerprint import fingerprint
from podreduce.stages.graph import Graph
from podreduce.storage import Storage
from podreduce.storage.staging.kept import RECORD
from podreduce.storage.staging.manifest import Manifest
from podreduce.tasks.host import Assignment, Worker
from podreduce.tasks.plans import JobPlan, RoundTasks
from podreduce.tasks.repeats import next_step
from podreduce.tasks.storage import staging_for


def kept_key(worker: Worker, job: JobPlan) -> str:
    """Identifies a job by its first output, and by its name too if it appends."""
    outputs = list(job.outputs.values())
    name = worker.job_name if any(output.append for output in outputs) else ""
    return fingerprint([outputs[0].path.rstrip("/"), name])[:16]


class KeptWork:
    def __init__(self, assignment: Assignment, storage: Storage, job: JobPlan) -> None:
        self._assignment, self._worker = assignment, assignment.worker
        self._folders = {
            step: staging_for(self._worker, output, storage, kept=job.kept).kept
            for step, output in job.outputs.items()
        }
        self._home = next(iter(self._folders.values()))

    def resume(self, wanted: list[WantedStep], job: JobPlan) -> JobPlan:
        """Chooses the work to reuse, and removes the rest. The outputs must be claimed first."""
        spec = self._worker.spec
        found = records.read_steps(self._home)
        usable = usable_steps(wanted, found, self._is_whole, spec.redo, spec.keep_finished)
        for name, step in found.items():
            if name not in usable:
                self._home.delete(records.step_file(name))
            elif usable[name] != step:
                records.write_step(self._home, usable[name])
        self._remove_all_but(list(usable.values()))
        paths = tuple(output.path for output in job.outputs.values())
        kept_job = KeptJob(version=records.VERSION, name=self._worker.job_name, outputs=paths)
        for folder in self._folders.values():
            records.write(folder, RECORD, kept_job)
        finished = frozenset(name for name, step in usable.items() if step.runs)
        by_name = {step.name: step for step in wanted}
        return replace(job, resumption=Resumption(by_name, usable, finished))

    def keep_run(
        self, job: JobPlan, name: str, totals: Totals, files: Manifest, bad_records: Manifest
    ) -> JobPlan:
        """Records a run of a step, which has just finished."""
        step = self._step(job, name)
        changes = {
            "result": f"{self._worker.job_uid}-{self._assignment.attempt.round}",
            "runs": (*step.runs, totals),
            "files": files,
            "bad_records": step.bad_records | bad_records,
            "unfinished": "",
        }
        return self._with_step(job, step.model_copy(update=changes))

    def keep_tasks(self, job: JobPlan, name: str, tasks: RoundTasks) -> tuple[JobPlan, RoundTasks]:
        """Stores a map-only round's splits, so that each of its tasks can be kept as it ends."""
        if tasks.reducers:
            return job, tasks
        unfinished = f"{self._worker.job_uid}-{self._assignment.attempt}"
        tasks = replace(tasks, kept_as=unfinished)
        self._home.write(records.round_file(unfinished), pickle.dumps(tasks))
        step = self._step(job, name).model_copy(update={"unfinished": unfinished})
        return self._with_step(job, step), tasks

    def unfinished_round(self, job: JobPlan, name: str) -> RoundTasks | None:
        """With the splits that the earlier run had, and the tasks that it finished."""
        if not (unfinished := self._step(job, name).unfinished):
            return None
        tasks: RoundTasks = pickle.loads(self._home.read(records.round_file(unfinished)))
        there = {(file.name, file.size) for file in self._folders.get(name, self._home).list()}
        whole = {
            number: task
            for number, task in records.read_tasks(self._home, unfinished).items()
            if all((basename(file.name), file.size) in there for file in task.files.values())
        }
        return replace(tasks, kept_tasks=whole)

    def keep_task(self, tasks: RoundTasks, files: Manifest, totals: Totals) -> None:
        name = records.task_file(tasks.kept_as, self._assignment.attempt.task)
        records.write(self._home, name, KeptTask(files=files, totals=totals))

    def _step(self, job: JobPlan, name: str) -> KeptStep:
        assert job.resumption
        wanted, steps = job.resumption.wanted[name], job.resumption.steps
        read = tuple(steps[earlier].result for earlier in wanted.reads)
        return steps.get(name) or KeptStep(name=name, fingerprints=wanted.fingerprints, read=read)

    def _with_step(self, job: JobPlan, step: KeptStep) -> JobPlan:
        assert job.resumption
        records.write_step(self._home, step)
        steps = job.resumption.steps | {step.name: step}
        return replace(job, resumption=job.resumption._replace(steps=steps))

    def _is_whole(self, step: KeptStep) -> bool:
        folder = self._folders.get(step.name, self._home)
        return folder.exists(step.files) and self._home.exists(step.bad_records)

    def _remove_all_but(self, steps: list[KeptStep]) -> None:
        manifests = [files for step in steps for files in (step.files, step.bad_records)]
        needed = {RECORD, *(records.step_file(step.name) for step in steps)}
        for unfinished in filter(None, (step.unfinished for step in steps)):
            tasks = records.read_tasks(self._home, unfinished)
            manifests += [task.files for task in tasks.values()]
            needed.add(records.round_file(unfinished))
            needed.update(records.task_file(unfinished, number) for number in tasks)
        needed.update(basename(file.name) for files in manifests for file in files.values())
        for folder in self._folders.values():
            # This run's own files are spared, since a later attempt may have superseded this one.
            names = (file.name for file in folder.list() if self._worker.job_uid not in file.name)
            folder.layout.filesystem.each(folder.delete, set(names) - needed)


def past_kept_steps(graph: Graph, job: JobPlan) -> tuple[JobPlan, list[int], Totals]:
    """Counts the next steps as run, for as long as an earlier run has finished them."""
    passed: list[int] = []
    totals: list[Totals] = []
    while job.resumption and (index := next_step(graph.steps, job.earlier)) < len(job.steps):
        name, resumption = job.steps[index], job.resumption
        if name not in resumption.finished:
            break
        step = resumption.steps[name]
        job = replace(
            job,
            earlier=(*job.earlier, *(EarlierRound(index, run.counters) for run in step.runs)),
            files=job.files | {name: step.files},
            bad_records=job.bad_records | step.bad_records,
            resumption=resumption._replace(finished=resumption.finished - {name}),
        )
        passed.append(index)
        totals += step.runs
    return job, passed, add_totals(totals)
