"""Follows a job on the cluster to its end, through any outage of the API server."""

import time
from collections.abc import Callable, Iterator

from podreduce.model.kube import JOBS, ApiError, Body
from podreduce_operator.client.errors import ClientError
from podreduce_operator.client.kube import Cluster
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.monitor.progress import OnProgress
from podreduce_operator.monitor.view import JobView

WATCH_SECONDS = 30
RETRY_SECONDS = 1
REFUSALS_AFTER_OUTAGE = 10
"""An API server that is starting answers before it knows who may do what."""

Notify = Callable[[str], None]
"""Takes a line that a person who is waiting would want to see."""


def wait_for(cluster: Cluster, job: Body, on_progress: OnProgress, notify: Notify) -> JobView:
    """The job as it ended, whether it succeeded or failed."""
    for view in map(JobView.of, _versions(cluster, job, notify)):
        if view.status.phase.finished:
            return view
        on_progress(view)
    raise ClientError(f"{job['metadata']['name']} was deleted before it ended")


def _versions(cluster: Cluster, job: Body, notify: Notify) -> Iterator[Body]:
    """A watch, unlike polling, sees the final status of a job that is deleted as it ends."""
    wanted = JobRef.of(job)
    latest: Body | None = job
    refusals_left = 0
    while latest and JobRef.of(latest) == wanted:
        yield latest
        try:
            for version in _watch(cluster, latest):
                yield (latest := version)
            latest = cluster.get(JOBS.at(wanted.namespace, wanted.name))
            refusals_left = 0
        except ApiError as error:
            if not refusals_left:
                if not error.may_pass:
                    raise
                notify(f"Still waiting, and retrying after this error: {error}")
            refusals_left = REFUSALS_AFTER_OUTAGE if error.may_pass else refusals_left - 1
            time.sleep(RETRY_SECONDS)


def _watch(cluster: Cluster, job: Body) -> Iterator[Body]:
    metadata = job["metadata"]
    jobs, since = JOBS.at(metadata["namespace"]), metadata["resourceVersion"]
    for event in cluster.watch(jobs, metadata["name"], WATCH_SECONDS, resourceVersion=since):
        if event["type"] != "MODIFIED":
            return
        yield event["object"]
