"""The logs of a job that has ended: from its storage, and its errors from its status."""

from podreduce.model.errors import AttemptError
from podreduce.model.kube import Body
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.storage import Staging
from podreduce.storage.staging import logs
from podreduce_operator.client.errors import ClientError
from podreduce_operator.client.following import Notify
from podreduce_operator.local.files import workers_storage
from podreduce_operator.monitor.view import JobView


def kept_logs(
    job: Body, step: str | None, attempt: str | None, notify: Notify
) -> list[tuple[str, str]]:
    """Titles and texts. Without a step or an attempt, the job's errors come last."""
    view = JobView.of(job)
    steps = [each.name for each in view.status.steps]
    if step and step not in steps:
        raise ClientError(f"{view.name} has no step {step!r}. It has {', '.join(steps) or 'none'}")
    stored = stored_logs(job, notify)
    chosen = [
        (title_of(log), log.text)
        for log in stored
        if step in (None, log.step) and (not attempt or f"{log.attempt}-".startswith(f"{attempt}-"))
    ]
    return chosen if step or attempt else chosen + _errors(view, with_logs=not stored)


def title_of(log: logs.AttemptLog) -> str:
    return f"{log.step}: {log.attempt}{', which failed' * log.has_failed}"


def stored_logs(job: Body, notify: Notify) -> list[logs.AttemptLog]:
    view = JobView.of(job)
    try:
        spec = JobSpec.model_validate(job["spec"])
        storage, named = workers_storage(spec), [output.path for output in spec.all_outputs[:1]]
        for path in named or filter(None, (step.output for step in view.status.steps)):
            if found := logs.read_kept(Staging(storage, OutputSpec(path=path), view.uid).layout):
                return found
    except (AttemptError, OSError, ValueError) as error:
        notify(f"The logs in the job's storage can't be read: {error}")
    return []


def _errors(view: JobView, with_logs: bool) -> list[tuple[str, str]]:
    """The status has the last lines of each, for where the storage is out of reach."""
    errors = [(f"{e.attempt} on {e.node}", e.log, e.message) for e in view.record().errors]
    if failure := view.status.failure:
        # The job's own failure is kept whole, and stands for the attempts that led to it.
        errors = [error for error in errors if error[2] not in failure.message]
        errors.append((f"the job's failure ({failure.reason})", failure.log, failure.message))
    return [
        (title, "\n".join(filter(None, (log.rstrip("\n") if with_logs else "", message))))
        for title, log, message in errors
    ]
