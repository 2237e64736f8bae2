"""Clusters that are set up otherwise than ours."""

import json

import pytest

from tests.cluster.test_chart import operator_container
from tests.cluster.workloads import ON_THE_CLAIM, parse_counts, read_parts, word_count, write_words
from tests.testbed import cluster, kube, release, shell
from tests.testbed.kubernetes import PKI

# The client of workers and commands, on the image's Python, which is strict about certificates.
CONNECTS = """
import ssl
from podreduce.tracker.kube import BlockingApi, in_cluster_configuration

def connect(**changes):
    configuration = in_cluster_configuration()
    vars(configuration).update(changes)
    try:
        return BlockingApi(configuration, 30).get("/version")["major"]
    except Exception as error:
        return " ".join(str(error).split())

def mapper(offset, line):
    yield "strict", bool(ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT)
    yield "as it is", connect()
    yield "another CA", connect(ssl_ca_cert="/data/other-ca.crt")
    yield "another name", connect(tls_server_name="other.example")
"""


def test_a_ca_without_key_usage_is_accepted_and_still_verified_behind_a_proxy(namespace, image):
    volume = namespace.shared_volume()
    (volume / "in").write_text("x\n")
    (volume / "other-ca.crt").write_text((PKI / "front-proxy-ca.crt").read_text())
    proxy = [{"name": "HTTPS_PROXY", "value": "http://127.0.0.1:1"}]
    spec = word_count("/data/in", "/data/out", code=CONNECTS, steps=[])
    with cluster.ca_without_key_usage() as authority:
        assert "Key Usage" not in shell.run("openssl", "x509", "-text", "-in", authority)
        release.restart_operator(image)
        namespace.submit(spec | {"workers": ON_THE_CLAIM | {"env": proxy}}).completes()

    said = dict(line.split("\t") for line in read_parts(volume / "out").splitlines())
    assert (said["strict"].lower(), said["as it is"]) == ("true", "1")
    assert "unable to get local issuer certificate" in said["another CA"]
    assert "Hostname mismatch" in said["another name"]
    assert namespace.get("service", "podreduce-shuffle")["spec"]["clusterIP"] == "None"


def test_two_releases_share_a_cluster(reconfigure, new_namespace, image):
    ours, theirs, home = new_namespace(), new_namespace(), new_namespace()
    reconfigure({"jobNamespaces": [ours.name]})
    repository, _, tag = image.rpartition(":")
    values = {"image": {"repository": repository, "tag": tag}, "crds": {"install": False}}
    values |= {"jobNamespaces": [theirs.name]}
    scope = f"--namespace={home.name}"
    kube.helm("install", "second", release.CHART, scope, "-f-", "--wait", stdin=json.dumps(values))
    try:
        for namespace in (ours, theirs):
            volume = namespace.shared_volume()
            expected = write_words(volume / "in", 10)
            namespace.submit(word_count("/data/in", "/data/out", workers=ON_THE_CLAIM)).completes()
            assert parse_counts(read_parts(volume / "out")) == expected
        classes = {pod["spec"]["priorityClassName"] for pod in home.get("pods")}
        assert classes == {"second-podreduce-operator"}
    finally:
        kube.helm("uninstall", "second", scope)


def test_the_operators_priority_is_refused_for_other_pods(namespace):
    spec = {"priorityClassName": "podreduce-operator", "containers": [operator_container({})]}
    with pytest.raises(shell.CommandError, match="is only for podreduce's operator"):
        namespace.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
        )
