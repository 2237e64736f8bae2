"""What follows a job's final status. If the job is deleted first, owner references do the same."""

import asyncio

from podreduce.model.kube import PODS, TRACKERS
from podreduce_operator.cluster.api import Api
from podreduce_operator.cluster.names import JobRef

GRACE_SECONDS = 10


async def has_workers(api: Api, job: JobRef) -> bool:
    for resource in (TRACKERS, PODS):
        if await api.list(resource.at(job.namespace), labelSelector=job.selector):
            return True
    return False


async def remove_workers(api: Api, job: JobRef) -> None:
    """Scratch volumes go with the pods."""
    pods = PODS.at(job.namespace)
    await api.delete(pods, {"gracePeriodSeconds": GRACE_SECONDS}, labelSelector=job.selector)
    await api.delete(TRACKERS.at(job.namespace), labelSelector=job.selector)
    # A dead node never confirms that its pods have ended.
    await asyncio.sleep(GRACE_SECONDS)
    await api.delete(pods, {"gracePeriodSeconds": 0}, labelSelector=job.selector)
