"""A short pod that removes the files of a job which may have no worker to do so.

It has the job's credentials, so the operator needs none. The job doesn't own it, or it would go
with the job, so the operator removes it.
"""

import asyncio
import logging
import time
from http import HTTPStatus

from podreduce.model.kube import PODS, ApiError, Body
from podreduce.model.orders import Briefing
from podreduce.model.pod import CLEANUP_SECONDS, SUBMITTED_FOLDER, Cleanup
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.workers import Resources, Scratch, WorkersSpec
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.context import Context
from podreduce_operator.cluster.names import JOB_UID, WORKER_LABELS, JobRef
from podreduce_operator.cluster.pod_status import container_state
from podreduce_operator.cluster.pods import CommonToPods, refusal, worker_pod
from podreduce_operator.cluster.resources import NamespaceRules
from podreduce_operator.cluster.settings import Settings
from podreduce_operator.cluster.template import merge
from podreduce_operator.scheduler.checkpoint import Checkpoint
from podreduce_operator.scheduler.summary import seconds_of

POLL_SECONDS = 1.0
# The operator watches pods with the UID label. With this value, no job takes the pod for a worker.
CLEANUP_LABELS = WORKER_LABELS | {JOB_UID: "cleanup"}

log = logging.getLogger(__name__)


async def start_cleanup(context: Context, job: JobRef, spec: JobSpec, last: Checkpoint) -> None:
    if not (last.began or any(SUBMITTED_FOLDER in (file.path or "") for file in spec.files)):
        return
    give_up_at = time.monotonic() + CLEANUP_SECONDS
    while True:
        try:
            rules = await context.prepare_namespace(job.namespace)
            pod = cleanup_pod(job, spec, context.settings, last, rules)
            await context.api.ensure(PODS.at(job.namespace), pod)
            return
        except ApiError as error:
            # The job's last pods may still fill its quota.
            may_pass = error.may_pass or error.code == HTTPStatus.CONFLICT or error.is_over_quota
            if not may_pass or time.monotonic() > give_up_at:
                log.warning(
                    "%s/%s: no cleanup pod could be started: %s", job.namespace, job.name, error
                )
                return
        await asyncio.sleep(POLL_SECONDS)


def cleanup_pod(
    job: JobRef, spec: JobSpec, settings: Settings, last: Checkpoint, rules: NamespaceRules
) -> Body:
    workers = spec.workers
    if not last.began or refusal(spec, settings):
        # What kept the workers from starting would stop this pod too.
        account, allowed = workers.service_account_name, settings.permitted.service_accounts
        workers = WorkersSpec(
            env=workers.env,
            volumes=workers.volumes if last.began else (),
            service_account_name=account if account in allowed else None,
        )
    resources = Resources(requests={"cpu": "100m"})
    small = {"slots": 1, "slot_memory": None, "scratch": Scratch(), "resources": resources}
    spec = spec.model_copy(update={"workers": workers.model_copy(update=small)})
    metadata = {"name": job.worker_name("cleanup"), "labels": CLEANUP_LABELS}
    shared = CommonToPods.new(spec, settings)
    pod = worker_pod(job, spec, settings, metadata, affinity={}, shared=shared, rules=rules)
    briefing = Briefing(
        outputs=last.outputs,
        commit_id=last.commit_id,
        may_have_committed=last.committing or last.resetting,
    )
    pod["spec"]["containers"][0]["args"] = Cleanup(spec=spec, briefing=briefing).to_arguments()
    # The ConfigMap with the job's code goes with the job.
    pod["spec"]["volumes"] = [
        merge(volume, {"configMap": {"optional": True}}) if "configMap" in volume else volume
        for volume in pod["spec"]["volumes"]
    ]
    return pod


def is_cleanup_pod(pod: Body) -> bool:
    labels: dict[str, str] = pod["metadata"].get("labels", {})
    return CLEANUP_LABELS.items() <= labels.items()


async def remove_when_done(api: Api, metadata: Body) -> None:
    path = PODS.at(metadata["namespace"], metadata["name"])
    give_up_at = seconds_of(metadata["creationTimestamp"]) + CLEANUP_SECONDS
    while True:
        try:
            if not (pod := await api.get(path)):
                return
            # By its container, since a sidecar that a webhook added would keep the pod running.
            ended = container_state(pod).get("terminated")
            if ended or pod["status"].get("phase") == "Failed" or time.time() > give_up_at:
                if not ended or ended["exitCode"]:
                    log.warning("%s did not finish: %r", path, (ended or {}).get("message"))
                await api.delete(path, {"gracePeriodSeconds": 0})
                return
        except ApiError as error:
            log.warning("Could not remove %s: %s", path, error)
        await asyncio.sleep(POLL_SECONDS)
