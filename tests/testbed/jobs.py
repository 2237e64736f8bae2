"""A namespace of one's own on the cluster, and the jobs in it: what tests and benchmarks drive."""

import contextlib
import json
import secrets
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.testbed import hdfs, kube, release, shell
from tests.testbed.addons import SHARED_VOLUMES
from tests.testbed.hosts import CONTROL

Resource = dict[str, Any]


@dataclass(frozen=True)
class Namespace:
    name: str

    @classmethod
    def create(cls) -> "Namespace":
        name = f"test-{secrets.token_hex(3)}"
        release.create_namespace(name)
        return cls(name)

    def delete(self) -> None:
        # The namespace controller takes its time, and pods would hold their CPUs meanwhile.
        self.kubectl("delete", "mapreducejobs,pods", "--all", "--now", "--wait=false")
        kube.kubectl("delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments: object, stdin: str = "") -> str:
        return kube.kubectl(f"--namespace={self.name}", *arguments, stdin=stdin)

    def get(self, *arguments: object) -> Any:
        return kube.get(*arguments, f"--namespace={self.name}")

    def apply(self, manifest: str | Resource) -> None:
        kube.apply(manifest, f"--namespace={self.name}")

    def podreduce(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """Runs the CLI against this namespace, whatever its exit code."""
        program = Path(sys.executable).with_name("podreduce")
        command = CONTROL.on_network(program, *arguments, "-n", self.name)
        return subprocess.run(command, capture_output=True, text=True, env=shell.environment())

    def url(self, path: str) -> str:
        """A place in HDFS that no other namespace uses. Anyone may create it."""
        return f"{hdfs.URL}/{self.name}-{path}"

    def put(self, source: Path, path: str = "input", **layout: Any) -> str:
        """Copies a file or folder to HDFS, laid out as by `hdfs.put`, and returns its URL."""
        hdfs.put(source, self.url(path), **layout)
        return self.url(path)

    def shared_volume(self, name: str = "data") -> Path:
        """Makes a ReadWriteMany claim, and returns the folder on this machine behind it."""
        self.apply(shell.render("shared-claim.yaml", name=name))
        volume = shell.wait_for(name, lambda: self.get("pvc", name)["spec"].get("volumeName"))
        return SHARED_VOLUMES / volume

    def submit(self, spec: Resource, name: str = "job") -> "Job":
        kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
        self.apply(kind | {"metadata": {"name": name}, "spec": spec})
        return Job(self, name)

    def evict(self, pod: str, grace_seconds: int | None = None) -> None:
        """As a drain does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        eviction["deleteOptions"] = {"gracePeriodSeconds": grace_seconds}
        path = f"/api/v1/namespaces/{self.name}/pods/{pod}/eviction"
        kube.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))

    def leftovers(self, timeout: float = 120) -> list[str]:
        """The pods, trackers and scratch claims that are still there after `timeout` seconds."""

        def remaining() -> list[str]:
            return [
                f"{found['kind']}/{found['metadata']['name']}"
                for found in self.get("pods,tasktrackers,pvc")
                if found["spec"].get("storageClassName") != "shared"
            ]

        with contextlib.suppress(TimeoutError):
            shell.wait_for("the cleanup", lambda: not remaining(), timeout)
        return remaining()

    def report(self) -> str:
        """What helps to explain a failure: jobs, pods, events, and the ends of the logs."""
        logs = ["logs", "--selector=app.kubernetes.io/name=podreduce", "--prefix", "--tail=60"]
        commands = [
            (self.name, "get", "mapreducejobs", "--output=yaml"),
            (self.name, "get", "pods,tasktrackers,pvc", "--output=wide"),
            (self.name, "events"),
            (self.name, *logs, "--ignore-errors", "--request-timeout=10s"),
            (release.NAMESPACE, *logs, "--request-timeout=10s"),
        ]
        sections = []
        for command in commands:
            try:
                sections.append(kube.kubectl("--namespace", *command))
            except shell.CommandError as error:
                sections.append(str(error))
        return "\n".join(sections)


@dataclass(frozen=True)
class Job:
    namespace: Namespace
    name: str

    def read(self) -> Resource:
        return self.namespace.get("mapreducejob", self.name)

    def status(self) -> Resource:
        return self.read().get("status", {})

    def wait_until(self, check: Callable[[Resource], Any], timeout: float = 120) -> Resource:
        """The first status that passes `check`. It is an error if the job ends without one."""

        def passing() -> Resource | None:
            status = self.status()
            if status and check(status):
                return status
            assert not _has_ended(status), f"{self.name} ended as {json.dumps(status, indent=2)}"
            return None

        return shell.wait_for(f"the status of {self.name}", passing, timeout, pause=0.3)

    def completes(self, timeout: float = 120) -> Resource:
        return self.wait_until(lambda status: status.get("phase") == "Succeeded", timeout)

    def fails(self, timeout: float = 120) -> Resource:
        return self.wait_until(lambda status: status.get("phase") == "Failed", timeout)

    def output(self) -> str:
        """The text of the parts in order, read from HDFS by Hadoop's own client."""
        return hdfs.dfs("-text", f"{self.read()['spec']['output']['path']}/part-*")

    def pods(self) -> list[Resource]:
        uid = self.read()["metadata"]["uid"]
        return self.namespace.get("pods", f"--selector=podreduce.io/job-uid={uid}")

    def describe(self) -> str:
        return self.namespace.kubectl("describe", "mapreducejob", self.name)

    def patch(self, spec: Resource) -> None:
        patch = json.dumps({"spec": spec})
        self.namespace.kubectl("patch", "mapreducejob", self.name, "--type=merge", "-p", patch)

    def delete(self) -> None:
        self.namespace.kubectl("delete", "mapreducejob", self.name)


def _has_ended(status: Resource) -> bool:
    return status.get("phase") in ("Succeeded", "Failed")
