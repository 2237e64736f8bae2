"""Spark on the test cluster: a driver pod, which starts one executor with every core."""

import functools
import re
import time
from pathlib import Path

import yaml

from benchmarks.machine import CORES, RunError
from tests.testbed import images
from tests.testbed.jobs import Namespace, Resource

ENGINES = Path(__file__).with_name("engines")


@functools.cache
def image() -> str:
    built = images.build(ENGINES, "localhost/spark")
    images.load(built)
    return built


def prepare(namespace: Namespace) -> None:
    """Lets the driver create its executor."""
    image()
    account = f"--serviceaccount={namespace.name}:default"
    namespace.kubectl("create", "rolebinding", "spark", "--clusterrole=edit", account)


def start(namespace: Namespace, arguments: list[str], **properties: object) -> None:
    """`arguments` are those of `python -m engines`."""
    namespace.apply(_driver(namespace, ["python3", "-m", "engines", *arguments], properties))


def run(namespace: Namespace, arguments: list[str]) -> float:
    """The seconds from applying the driver's pod until its job has ended."""
    started = time.monotonic()
    start(namespace, arguments)
    ended = "--for=jsonpath={.status.containerStatuses[0].state.terminated.finishedAt}"
    namespace.kubectl("wait", "pod/driver", ended, "--timeout=900s")
    log = namespace.kubectl("logs", "driver")
    namespace.kubectl("delete", "pods", "--all", "--now")
    if not (finished := re.search(r"^finished at (\S+)", log, re.M)):
        raise RunError(log[-3000:])
    # The nodes share this machine's kernel, and so its clock.
    return float(finished[1]) - started


def _driver(namespace: Namespace, command: list[str], more: dict[str, object]) -> Resource:
    properties = {
        "spark.driver.host": "$(POD_IP)",
        "spark.driver.extraJavaOptions": "-XX:-UseContainerSupport",
        "spark.executor.instances": 1,
        "spark.executor.cores": CORES,
        "spark.executor.memory": "4g",
        "spark.kubernetes.container.image": image(),
        "spark.kubernetes.executor.podTemplateFile": "/opt/engines/spark_executor.yaml",
        "spark.kubernetes.executor.request.cores": 1,
        "spark.kubernetes.namespace": namespace.name,
        "spark.locality.wait": 0,
        "spark.ui.enabled": "false",
    } | more
    settings = " ".join(f"--conf {name}={value}" for name, value in properties.items())
    arguments = f"--master k8s://https://kubernetes.default.svc {settings} pyspark-shell"
    pod = yaml.safe_load((ENGINES / "spark_executor.yaml").read_text())
    pod["metadata"] = {"name": "driver"}
    pod["spec"]["restartPolicy"] = "Never"
    pod["spec"]["containers"][0] |= {
        "name": "driver",
        "image": image(),
        "command": command,
        "env": [
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "PYSPARK_SUBMIT_ARGS", "value": arguments},
        ],
    }
    return pod
