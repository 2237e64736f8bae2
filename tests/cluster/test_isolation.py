"""What a job's own code can do with its pod's rights, tried on jobs that this test starts."""

from tests.cluster.workloads import ON_THE_CLAIM, parse_counts, read_parts, word_count, write_words
from tests.testbed import kube, release, shell

NEIGHBOUR = """
import os, time

def mapper(offset, line):
    for word in line.split():
        yield word, 1

def reducer(word, counts):
    while not os.path.exists("/data/gate"):
        time.sleep(0.1)
    yield word, sum(counts)
"""

CLIENT = """
import json, os, pathlib, time, urllib3
import podreduce

ACCOUNT = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
ME = json.loads(os.environ["PODREDUCE_WORKER"])
OURS = f"/apis/podreduce.io/v1alpha1/namespaces/{ME['namespace']}"
CORE = f"/api/v1/namespaces/{ME['namespace']}"
POOL = urllib3.PoolManager(ca_certs=str(ACCOUNT / "ca.crt"))

def api(method, path, body=None):
    headers = {
        "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
        "Content-Type": "application/merge-patch+json",
    }
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}{path}"
    return POOL.request(method, url, body=body and json.dumps(body), headers=headers).status
"""

TRIES_DOORS = """
import socket
from podreduce.shuffle.protocol import Request, encode, token_line

def mapper(*_):
    other, status = podreduce.params["tracker"], {"status": {"heartbeat": 10**9}}
    mine = f"{OURS}/tasktrackers/{ME['name']}"
    yield "another tracker's status", api("PATCH", f"{OURS}/tasktrackers/{other}/status", status)
    yield "its own orders", api("PATCH", mine, {"spec": {"retired": True}})
    yield "a job", api("PATCH", f"{OURS}/mapreducejobs/neighbour", {"spec": {"suspend": True}})
    yield "its job's status", api("PATCH", f"{OURS}/mapreducejobs/doors/status", status)
    yield "a Secret", api("GET", f"{CORE}/secrets/keys")
    yield "another pod", api("GET", f"{CORE}/pods/{other}")
    with socket.create_connection(podreduce.params["address"].split(":")) as neighbour:
        own_token = token_line(os.environ["PODREDUCE_SHUFFLE_TOKEN"], neighbour.getpeername()[0])
        neighbour.sendall(own_token + encode(Request(0, 0, "", 0, False)))
        yield "another job's shuffle", 403 if b"not this job's" in neighbour.recv(999) else 200
"""

FORGES_REPORTS = """
def mapper(*_):
    path = f"{OURS}/tasktrackers/{ME['name']}/status"
    failure = {"message": "x" * 6000, "log": "y" * 2000}
    huge = [{"attempt": f"0-map-{n}-0", "failure": failure} for n in range(1, 150)]
    for beat in range(10):
        assert api("PATCH", path, {"status": {"heartbeat": 10**9 + beat, "results": huge}}) == 200
    nonsense = [{"attempt": "0-map-0-0", "outcome": {"totals": {"stats": {"nonsense": 1}}}}]
    for beat in range(100):
        api("PATCH", path, {"status": {"heartbeat": 10**10 + beat, "results": nonsense}})
        time.sleep(0.3)
    yield "never", "reached"
"""


def operator_restarts():
    pods = kube.get("pods", f"--namespace={release.NAMESPACE}")
    return [
        (p["metadata"]["uid"], p["status"]["containerStatuses"][0]["restartCount"]) for p in pods
    ]


def test_a_jobs_code_reaches_nothing_but_its_own_job(namespace):
    folder = namespace.shared_volume()
    expected = write_words(folder / "words", 100)
    (folder / "line").write_text("go\n")
    namespace.kubectl("create", "secret", "generic", "keys", "--from-literal=key=s3cret")
    restarts = operator_restarts()

    def submit(name, source, code, **fields):
        spec = word_count(source, f"/data/{name}", code=code, workers=ON_THE_CLAIM, **fields)
        return namespace.submit(spec, name)

    neighbour = submit("neighbour", "/data/words", NEIGHBOUR)
    neighbour.wait_until(lambda status: status.get("reduces", {}).get("running"))
    [tracker] = namespace.get("tasktrackers")
    params = {"tracker": tracker["metadata"]["name"], "address": tracker["status"]["address"]}

    submit("doors", "/data/line", CLIENT + TRIES_DOORS, params=params).completes()
    answers = parse_counts(read_parts(folder / "doors"))
    assert len(answers) == 7
    assert set(answers.values()) <= {403, 422}, answers

    forger = submit("forger", "/data/line", CLIENT + FORGES_REPORTS, maxAttempts=1)
    assert "malformed report" in forger.fails()["failure"]["message"]

    (folder / "gate").touch()
    assert neighbour.completes()["failedAttempts"] == 0
    assert parse_counts(read_parts(folder / "neighbour")) == expected
    assert operator_restarts() == restarts
    shell.wait_for("the cleanup", lambda: not namespace.leftovers())
