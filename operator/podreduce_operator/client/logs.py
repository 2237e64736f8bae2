"""What a job's workers have logged."""

import threading
import time
from collections.abc import Callable

from podreduce.model.kube import PODS, ApiError, Body
from podreduce_operator.client.following import Notify
from podreduce_operator.client.kube import Cluster
from podreduce_operator.cluster.names import CONTAINER, JobRef
from podreduce_operator.monitor.view import JobView

POLL_SECONDS = 0.5
LAST_LINES_SECONDS = 2


class WorkerLogs:
    """Passes each line to `on_line`, with its worker's number in front."""

    def __init__(
        self,
        cluster: Cluster,
        job: Body,
        tail: int | None,
        on_line: Callable[[str], None],
        notify: Notify,
    ) -> None:
        self._cluster = cluster
        self._job = job
        self._query = {"container": CONTAINER} | ({} if tail is None else {"tailLines": str(tail)})
        self._on_line = on_line
        self._notify = notify
        self.pods_read: set[str] = set()

    def read(self) -> None:
        for pod in self._new_pods():
            self._read(pod)

    def follow(self) -> JobView:
        """Goes on until the job ends, and returns it. `on_line` is called from several threads."""
        readers: list[threading.Thread] = []
        failures: list[OSError] = []

        def read(pod: str) -> None:
            try:
                self._read(pod, follow="true")
            except OSError as error:  # From `on_line`, as when standard output is closed.
                failures.append(error)

        while not (view := JobView.of(self._job)).status.phase.finished:
            for pod in self._new_pods():
                readers.append(threading.Thread(target=read, args=(pod,), daemon=True))
                readers[-1].start()
            time.sleep(POLL_SECONDS)
            if failures:
                raise failures[0]
            self._job = self._cluster.job(view.name)
        deadline = time.monotonic() + LAST_LINES_SECONDS
        for reader in readers:
            reader.join(max(0, deadline - time.monotonic()))
        return view

    def _new_pods(self) -> list[str]:
        job = JobRef.of(self._job)
        pods = self._cluster.list(PODS.at(job.namespace), labelSelector=job.selector)
        started = [pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] != "Pending"]
        new = [name for name in started if name not in self.pods_read]
        self.pods_read.update(new)
        return new

    def _read(self, pod: str, **query: str) -> None:
        path, worker = PODS.at(JobRef.of(self._job).namespace, pod, "log"), pod.rpartition("-")[2]
        try:
            for line in self._cluster.lines(path, None, **self._query, **query):
                text = line.decode(errors="replace").removesuffix("\n")
                self._on_line(f"[worker {worker}] {text}")
        except ApiError as error:
            self._notify(f"[worker {worker}] The log can't be read: {error}")
