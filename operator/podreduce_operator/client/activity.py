"""A job's running attempts and warning Events. Both are empty if listing is forbidden."""

from http import HTTPStatus

from pydantic import ValidationError

from podreduce.model.kube import EVENTS, TRACKERS, ApiError, Body
from podreduce.model.reports import Progress, Report
from podreduce_operator.client.kube import Cluster
from podreduce_operator.cluster.names import JobRef


def running_attempts(cluster: Cluster, job: JobRef) -> list[tuple[Progress, str]]:
    """With their pods' names, the longest running first."""
    running = []
    trackers = _list_if_allowed(cluster, TRACKERS.at(job.namespace), labelSelector=job.selector)
    for tracker in trackers:
        try:
            report = Report.model_validate(tracker.get("status"))
        except ValidationError:
            continue  # It has not reported yet.
        if not tracker["spec"].get("retired"):
            running += [(progress, tracker["metadata"]["name"]) for progress in report.running]
    return sorted(running, key=lambda pair: -pair[0].seconds)


def warning_events(cluster: Cluster, job: JobRef) -> list[Body]:
    """The oldest first."""
    about_it = f"involvedObject.uid={job.uid},type=Warning,reason!=Failed"
    events = _list_if_allowed(cluster, EVENTS.at(job.namespace), fieldSelector=about_it)
    return sorted(events, key=lambda event: event["metadata"]["creationTimestamp"])


def _list_if_allowed(cluster: Cluster, path: str, **query: str) -> list[Body]:
    try:
        return cluster.list(path, **query)
    except ApiError as error:
        if error.code != HTTPStatus.FORBIDDEN:
            raise
        return []
