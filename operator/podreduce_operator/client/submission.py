"""Puts a job on the cluster in a way that can be repeated: a retry finds the first try's job."""

import hashlib
import json
import logging
from http import HTTPStatus
from pathlib import Path

from podreduce.model.kube import JOBS, ApiError, Body
from podreduce.model.paths import is_relative
from podreduce.model.pod import API_VERSION
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import PICKLED_JOB, OriginSpec
from podreduce.model.status import JobPhase
from podreduce_operator.client.errors import ClientError, InvalidJobError
from podreduce_operator.client.following import Notify, wait_for
from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.manifest import KIND, Job
from podreduce_operator.client.shipment import prepare_shipment
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.monitor.progress import OnProgress
from podreduce_operator.monitor.view import JobView

DIGEST_LABEL = "podreduce.io/submission"
_WRITTEN_BY_USERS = ("name", "generateName", "namespace", "labels", "annotations")

log = logging.getLogger(__name__)


def manifest_of(job: Job) -> Body:
    metadata = {key: job.metadata[key] for key in _WRITTEN_BY_USERS if key in job.metadata}
    body = {"metadata": metadata, "spec": job.spec.to_json()}
    return {"apiVersion": API_VERSION, "kind": KIND} | body


def cluster_for(job: Job, namespace: str | None, **connection: str | None) -> Cluster:
    written = job.metadata.get("namespace")
    if namespace and written and namespace != written:
        raise InvalidJobError(f"the manifest's namespace is {written}, but -n says {namespace}")
    return Cluster(namespace or written, **connection)


def create(cluster: Cluster, manifest: Body, *, dry_run: bool = False) -> Body:
    path, query = JOBS.at(cluster.namespace), {"dryRun": "All"} if dry_run else {}
    try:
        return cluster.request("POST", path, manifest, fieldValidation="Strict", **query)
    except ApiError as error:
        if error.code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
            raise InvalidJobError(str(error)) from None
        if dry_run and error.code == HTTPStatus.CONFLICT:
            return manifest  # A name is found to be taken only after all else has passed.
        raise


class Submission:
    def __init__(
        self, job: Job, cluster: Cluster, staging: str | None = None, notify: Notify = log.info
    ) -> None:
        refuse_relative_paths(job.spec)
        self._notify = notify
        self._job = job
        self._cluster = cluster
        self._shipment = prepare_shipment(job.spec, staging)
        self._digest = _digest(job.spec, self._shipment.digest)
        self._on_cluster: Body = {}

    @property
    def name(self) -> str:
        """Once it is submitted."""
        return JobRef.of(self._on_cluster).name

    def submit(self, *, replace: bool = False, names_run: bool = True) -> Body:
        """Only a name that stands for one run tells a retry from the next night's run."""
        earlier = self._find_earlier()
        is_done = earlier and _phase(earlier) is JobPhase.SUCCEEDED and self._is_this_job(earlier)
        if is_done and not (names_run or replace):
            raise ClientError(
                f"{self._job.name} has already succeeded. To run it again, pass --replace or a new "
                "--name for each run. In Python these are replace=True and name="
            )
        if earlier and replace and _phase(earlier).finished and not (is_done and names_run):
            metadata = earlier["metadata"]
            path = JOBS.at(self._cluster.namespace, metadata["name"])
            self._cluster.request("DELETE", path, {"preconditions": {"uid": metadata["uid"]}})
            earlier = None
        self._on_cluster = self._attach(earlier) if earlier else self._create()
        return self._on_cluster

    def wait(self, on_progress: OnProgress = lambda view: None) -> JobView:
        view = wait_for(self._cluster, self._on_cluster, on_progress, self._notify)
        self._shipment.tidy_up(self._on_cluster)
        return view

    def _find_earlier(self) -> Body | None:
        namespace = self._cluster.namespace
        if name := self._job.metadata.get("name"):
            return self._cluster.get(JOBS.at(namespace, str(name)))
        # Under generateName a job that has ended is taken for an earlier run, not an earlier try.
        twins = self._cluster.list(
            JOBS.at(namespace), labelSelector=f"{DIGEST_LABEL}={self._digest}"
        )
        return next((job for job in twins if not _phase(job).finished), None)

    def _is_this_job(self, job: Body) -> bool:
        labelled = job["metadata"].get("labels", {}).get(DIGEST_LABEL)
        return self._digest == (labelled or _digest(JobSpec.model_validate(job["spec"]), ""))

    def _attach(self, job: Body) -> Body:
        name, phase = job["metadata"]["name"], _phase(job)
        if not self._is_this_job(job):
            way_out = "pass --replace" if phase.finished else "delete it"
            raise ClientError(
                f"a different job named {name} exists, and is {phase}: {way_out}, or use --name"
            )
        again = ". To run it again, pass --replace" if phase is JobPhase.FAILED else ""
        when = job["metadata"]["creationTimestamp"]
        self._notify(f"{name} was already submitted at {when}, and is {phase}{again}")
        return job

    def _create(self) -> Body:
        manifest = manifest_of(self._job._replace(spec=self._shipment.spec))
        labels = manifest["metadata"].get("labels") or {}
        manifest["metadata"]["labels"] = {**labels, DIGEST_LABEL: self._digest}
        # So that no files are sent for a job that would be refused.
        if self._shipment.has_parcel:
            create(self._cluster, manifest, dry_run=True)
            self._shipment.send(self._cluster, self._notify)
        created = create(self._cluster, manifest)
        self._shipment.hand_over(self._cluster, created)
        return created


def _phase(job: Body) -> JobPhase:
    return JobView.of(job).status.phase


def _digest(spec: JobSpec, files: str) -> str:
    """Without the places on this machine that a pipeline came from, which a retry may not share."""
    own = tuple(file for file in spec.files if Path(file.path or "").name != PICKLED_JOB)
    origin = OriginSpec(digest=spec.origin.digest)
    spec = spec.model_copy(update={"files": own, "origin": origin})
    text = json.dumps([spec.to_json(), files], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def refuse_relative_paths(spec: JobSpec) -> None:
    inputs = (source.path for source in spec.inputs if not (source.reader or source.catalog))
    for path in (*inputs, *(output.path for output in spec.all_outputs)):
        if is_relative(path):
            raise InvalidJobError(
                f"{path} is a path on this machine, which the cluster's pods can't reach: "
                "use hdfs://, s3://, or an absolute path on one of workers.volumes"
            )
