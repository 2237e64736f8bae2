"""The worker budget, and the settings that reach a pod."""

import pytest

from tests.cluster.workloads import (
    AWAIT_GATE,
    ON_THE_CLAIM,
    parse_counts,
    read_parts,
    word_count,
    write_words,
)
from tests.testbed import shell

SLOW = "import time\ndef mapper(offset, line):\n    time.sleep(0.5)\n    yield line, 1\n"


def ready(job):
    return job.status().get("workers", {}).get("ready")


def test_the_budget_is_shared_between_namespaces_and_leaves_room_for_a_small_job(
    reconfigure, new_namespace
):
    reconfigure({"workers": {"budget": 5, "headroom": 1}})
    spaces = [new_namespace(), new_namespace()]
    folders = [space.shared_volume() for space in spaces]
    expected = [write_words(folder / "words", 1000) for folder in folders]
    large = word_count("/data/words", "/data/large", code=SLOW, splitSize=100, workers=ON_THE_CLAIM)

    first = spaces[0].submit(large)
    status = first.wait_until(lambda status: status.get("workers", {}).get("ready") == 4)
    assert "The worker budget allows 4 of 10 workers" in status["message"]
    second = spaces[1].submit(large)
    shell.wait_for("even shares", lambda: ready(first) == ready(second) == 2)

    small = word_count("/data/words", "/data/small", workers=ON_THE_CLAIM)
    spaces[0].submit(small, "small").completes()
    assert parse_counts(read_parts(folders[0] / "small")) == expected[0]
    assert first.status()["phase"] == "Running"
    assert first.status()["failedAttempts"] == 0

    first.delete()
    second.wait_until(lambda status: status["workers"]["ready"] == 4)


def test_every_setting_reaches_the_pod_or_is_refused(namespace, image):
    limits = {"limits": [{"type": "Container", "default": {"cpu": "50m"}}]}
    metadata = {"name": "small"}
    namespace.apply(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": limits}
    )
    on_data = {"image": image, "volumeMounts": [{"name": "volume-0", "mountPath": "/data"}]}
    template = {
        "hostAliases": [{"ip": "127.0.0.1", "hostnames": ["alias"]}],
        "initContainers": [on_data | {"name": "prepare", "command": ["touch", "/data/prepared"]}],
        "containers": [{"name": "sidecar", "image": image, "command": ["sleep", "inf"]}],
    }
    folder = namespace.shared_volume()
    (folder / "words").write_text("a\n")
    namespace.kubectl("create", "secret", "generic", "keys", "--from-literal=key=s3cret")
    workers = ON_THE_CLAIM | {
        "slots": 2,
        "labels": {"kueue.x-k8s.io/queue-name": "batch"},
        "annotations": {"owner": "etl"},
        "nodeSelector": {"kubernetes.io/hostname": "node2"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "imagePullSecrets": [{"name": "registry"}],
        "template": {"spec": template},
        "env": [
            {"name": "PLAIN", "value": "$(PODREDUCE_WORKER) $$5"},
            {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "key"}}},
        ],
    }
    code = AWAIT_GATE + "def mapper(*_):\n    yield os.environ['PLAIN'], os.environ['KEY']\n"
    job = namespace.submit(word_count("/data/words", "/data/out", code=code, workers=workers))
    [pod] = shell.wait_for("the pod", job.pods)
    with pytest.raises(shell.CommandError, match="can't be changed"):
        job.patch({"workers": {"template": {"spec": {"hostNetwork": True}}}})
    (folder / "gate").touch()
    usage = job.completes()["usage"]

    assert min(usage.values()) > 0
    assert (folder / "prepared").exists()
    assert namespace.leftovers() == []
    assert pod["spec"]["hostAliases"] == template["hostAliases"]
    assert read_parts(folder / "out") == "$(PODREDUCE_WORKER) $$5\ts3cret\n"
    assert workers["labels"].items() <= pod["metadata"]["labels"].items()
    assert pod["metadata"]["annotations"]["owner"] == "etl"
    assert workers["tolerations"][0] in pod["spec"]["tolerations"]
    for field in ("nodeSelector", "imagePullSecrets"):
        assert pod["spec"][field] == workers[field]
    resources = pod["spec"]["containers"][0]["resources"]
    assert (resources["requests"]["cpu"], resources["limits"]["cpu"]) == ("100m", "100m")

    for name, setting in {
        "admin": {"serviceAccountName": "admin"},
        "hostpath": {"template": {"spec": {"volumes": [{"name": "a", "hostpath": {}}]}}},
        "misspelt": {"template": {"spec": {"affinity": {"misspelt": {}}}}},
        "not-a-label": {"labels": {"x": "not-a-label!"}},
    }.items():
        failure = namespace.submit(word_count("/a", "/b", workers=setting), name).fails()["failure"]
        assert (failure["reason"], name in failure["message"]) == ("InvalidJob", True)
