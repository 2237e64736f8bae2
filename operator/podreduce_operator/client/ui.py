"""A cluster's jobs for the web pages. Every read uses the viewer's own credentials."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from podreduce.model.kube import JOBS, NAMESPACES, ApiError, Body
from podreduce_operator.client.errors import ClientError
from podreduce_operator.client.following import WATCH_SECONDS
from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.logs import WorkerLogs
from podreduce_operator.monitor.pages import Logs
from podreduce_operator.monitor.server import Jobs, PageError, no_such_job
from podreduce_operator.monitor.view import JobView

LOG_LINES = 200
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_EVERY_NAMESPACE = ""


class ClusterJobs(Jobs):
    def __init__(self, cluster: Cluster) -> None:
        """Raises an ApiError if the cluster can't be asked at all."""
        self._cluster = cluster
        self._lock = threading.Lock()
        scopes = [_EVERY_NAMESPACE] if self._may_list(_EVERY_NAMESPACE) else self._own_namespaces()
        self._watches = {scope: _Watch(cluster, scope) for scope in scopes}

    def _own_namespaces(self) -> Iterable[str]:
        """Kubernetes can't say where a user has rights, so each known namespace is tried."""
        names = {self._cluster.namespace}
        with suppress(ApiError):
            names |= {each["metadata"]["name"] for each in self._cluster.list(NAMESPACES.at(None))}
        return filter(self._may_list, names)

    def _may_list(self, namespace: str) -> bool:
        try:
            self._cluster.request("GET", JOBS.at(namespace), limit="1")
        except ApiError as error:
            if error.code != HTTPStatus.FORBIDDEN:
                raise
            return False
        return True

    def list(self, namespace: str) -> Iterable[JobView]:
        if namespace and not _NAME.fullmatch(namespace):
            raise _no_such_namespace(namespace)
        with self._lock, _as_page():
            wanted = namespace or ("" if self._watches else self._cluster.namespace)
            watches = dict(self._watches)
            if wanted and _EVERY_NAMESPACE not in watches:
                watches.setdefault(wanted, _Watch(self._cluster, wanted))
            views: list[JobView] = []
            for scope, watch in watches.items():
                try:
                    views += watch.views()
                    self._watches[scope] = watch
                except ApiError as error:
                    if error.code == HTTPStatus.FORBIDDEN:
                        self._watches.pop(scope, None)
                    if error.code != HTTPStatus.FORBIDDEN or scope in (wanted, _EVERY_NAMESPACE):
                        raise
        if namespace and not any(view.namespace == namespace for view in views):
            with suppress(ApiError):  # Few users may read namespaces.
                if self._cluster.get(NAMESPACES.at(None, namespace)) is None:
                    raise _no_such_namespace(namespace)
        return views

    def find(self, namespace: str, name: str) -> JobView:
        return JobView.of(self._job(namespace, name))

    def _job(self, namespace: str, name: str) -> Body:
        if _NAME.fullmatch(namespace) and _NAME.fullmatch(name):
            with _as_page():
                if job := self._cluster.get(JOBS.at(namespace, name)):
                    return job
        raise no_such_job(namespace, name)

    def logs(self, view: JobView, step: str | None) -> Logs:
        from podreduce_operator.client.kept_logs import kept_logs

        job, problems = self._job(view.namespace, view.name), list[str]()
        with _as_page():
            if view.status.phase.finished:
                logs = kept_logs(job, step, None, problems.append)
            else:
                lines = list[str]()
                WorkerLogs(self._cluster, job, LOG_LINES, lines.append, problems.append).read()
                logs = [
                    (f"The last {LOG_LINES} lines of each worker, of any step", "\n".join(lines))
                ]
        return [*(("Not everything could be read", text) for text in problems), *logs]


class _Watch:
    """The jobs of one namespace, or of all. After any trouble they are listed again."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._path = cluster, JOBS.at(namespace)
        self._views: dict[str, JobView] = {}
        self._follower = threading.Thread()

    def views(self) -> list[JobView]:
        if not self._follower.is_alive():
            self._views = {}
            for page in self._cluster.pages(self._path):
                for job in page["items"] or ():
                    self._keep(job)
            since = page["metadata"]["resourceVersion"]
            self._follower = threading.Thread(target=self._follow, args=(since,), daemon=True)
            self._follower.start()
        return list(self._views.values())

    def _follow(self, since: str) -> None:
        """Each watch is short, so that a right that is withdrawn soon takes effect."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        with suppress(ApiError):
            while True:
                lines = self._cluster.lines(
                    self._path, 1.2 * WATCH_SECONDS, resourceVersion=since, **query
                )
                for event in map(json.loads, lines):
                    job = event["object"]
                    if event["type"] == "ERROR":
                        return
                    since = job["metadata"]["resourceVersion"]
                    if event["type"] == "DELETED":
                        self._views.pop(job["metadata"]["uid"], None)
                    elif event["type"] != "BOOKMARK":
                        self._keep(job)

    def _keep(self, job: Body) -> None:
        """Without what the list doesn't show, which is most of a job."""
        status = job.get("status", {}) | {"history": "", "checkpoint": ""}
        self._views[job["metadata"]["uid"]] = JobView.of(job | {"status": status})


@contextmanager
def _as_page() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code == HTTPStatus.FORBIDDEN:
            text = f"Kubernetes doesn't let you read this, or the namespace is mistyped: {error}"
            raise PageError(HTTPStatus.FORBIDDEN, "Not allowed", text) from None
        raise PageError(HTTPStatus.BAD_GATEWAY, "No contact with the cluster", str(error)) from None
    except ClientError as error:
        raise PageError(HTTPStatus.NOT_FOUND, "Not found", str(error)) from None


def _no_such_namespace(name: str) -> PageError:
    return PageError(HTTPStatus.NOT_FOUND, "No such namespace", f"There is no namespace {name}.")
