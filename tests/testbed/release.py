"""podreduce itself on the cluster: the project's Dockerfile, installed by the project's chart."""

import json
import tempfile
from pathlib import Path
from typing import Any

from tests.testbed import images
from tests.testbed.kube import apply, get, helm, kubectl
from tests.testbed.shell import wait_for
from tests.testbed.tools import PROJECT

NAME = "podreduce"
NAMESPACE = "podreduce-system"
CHART = PROJECT / "charts" / "podreduce"


def create_namespace(name: str) -> None:
    """A namespace that admits only pods of the `restricted` Pod Security level."""
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


def build_image() -> str:
    """Builds the working tree's image, loads it on every node, and returns its name."""
    image = images.build()
    images.load(image)
    return image


def deploy(image: str, values: dict[str, Any] | None = None, chart: Path = CHART) -> None:
    """Packages the chart, installs it with its defaults and `values`, and waits until it runs."""
    repository, _, tag = image.rpartition(":")
    create_namespace(NAMESPACE)
    with tempfile.TemporaryDirectory() as folder:
        helm("package", chart, f"--destination={folder}")
        [package] = Path(folder).iterdir()
        helm(
            *("upgrade", "--install", NAME, package, f"--namespace={NAMESPACE}"),
            *(f"--set-string=image.repository={repository},image.tag={tag}", "--values=-"),
            *("--wait", "--timeout=90s"),
            stdin=json.dumps(values or {}),
        )
    # Helm is content once the new pods are ready, which can be before the old are told to go.
    kubectl("rollout", "status", f"deployment/{NAME}", f"--namespace={NAMESPACE}", "--timeout=90s")
    wait_for("the replaced operator to go", _no_operator_is_ending)


def restart_operator(image: str) -> None:
    kubectl("rollout", "restart", f"deployment/{NAME}", f"--namespace={NAMESPACE}")
    deploy(image)


def _no_operator_is_ending() -> bool:
    pods = get("pods", f"--namespace={NAMESPACE}")
    return not any("deletionTimestamp" in pod["metadata"] for pod in pods)
