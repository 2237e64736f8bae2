"""Real jobs, as a real Prometheus and a real browser see them."""

import json
import math
import socket
import string
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import permutations
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import pytest
import urllib3
from playwright.sync_api import expect

from tests.cluster.faults import leader
from tests.cluster.workloads import ON_THE_CLAIM, word_count, write_words
from tests.testbed import kube, network, release, shell
from tests.testbed.browser import open_page
from tests.testbed.hosts import CONTROL

PROGRAM = Path(sys.executable).with_name("podreduce")
OPERATOR = "app.kubernetes.io/component=operator"
DASHBOARD = json.loads((release.CHART / "files" / "dashboard.json").read_text())

# One attempt fails, and the reducers hold the job open until the test lets them go.
CODE = """
import pathlib, time, podreduce

def mapper(offset, line):
    if offset == 0 and not pathlib.Path("/data/failed").exists():
        pathlib.Path("/data/failed").touch()
        raise ValueError("<b>only once</b>")
    podreduce.counters["lines"] += 1
    for word in line.split():
        yield word, 1

def reducer(word, counts):
    while not pathlib.Path("/data/gate").exists():
        time.sleep(0.1)
    yield word, sum(counts)
"""


def operator_address():
    return kube.get("pod", leader(), "-n", release.NAMESPACE)["status"]["podIP"]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, env=shell.environment(), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def prometheus(target, folder):
    """Yields a function that gives a query's values."""
    scrape = {"job_name": "podreduce", "static_configs": [{"targets": [target]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape]}
    config_file = shell.write(folder / "prometheus.yaml", json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def query(expression):
        with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as answer:
            return [float(series["value"][1]) for series in json.load(answer)["data"]["result"]]

    flags = (f"--config.file={config_file}", f"--web.listen-address={address}", "--log.level=warn")
    with running("prometheus", *flags, f"--storage.tsdb.path={folder / 'series'}"):
        shell.wait_for("the first scrape", lambda: query("podreduce_leader") == [1])
        yield query


@contextmanager
def ui(namespace, folder, *arguments):
    """As a user whose only right is to view this namespace's jobs."""
    namespace.kubectl("create", "serviceaccount", "viewer")
    role = ("--clusterrole=podreduce-view", f"--serviceaccount={namespace.name}:viewer")
    namespace.kubectl("create", "rolebinding", "viewer", *role)
    config = json.loads(kube.kubectl("config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": namespace.kubectl("create", "token", "viewer").strip()}
    kubeconfig = shell.write(folder / namespace.name, json.dumps(config))
    options = ("-n", namespace.name, "--kubeconfig", kubeconfig)
    command = CONTROL.on_network(PROGRAM, "ui", *arguments, *options)
    with running(*command, stdout=subprocess.PIPE) as process:
        url = urlsplit(process.stdout.readline().strip())
        with network.forward(url.hostname, url.port) as address:
            yield f"http://{address}{url.path}"


def assert_soon(read, expected):
    """A scrape that a busy machine fails leaves a gap, so no single reading can be relied on."""
    readings = []
    with suppress(TimeoutError):
        shell.wait_for(repr(expected), lambda: readings.append(read()) or readings[-1] == expected)
    assert readings[-1] == expected


@pytest.fixture
def volume(namespace):
    return namespace.shared_volume()


@pytest.fixture
def spec(namespace, volume, tmp_path):
    write_words(tmp_path / "words", lines=40_000)
    source = namespace.put(tmp_path / "words", block_size=2**20)
    fields = {"code": CODE, "steps": [{"reducers": 2}], "splitSize": "1Mi", "speculation": False}
    return word_count(source, namespace.url("out"), workers=ON_THE_CLAIM | {"max": 2}, **fields)


def test_the_dashboard_has_data_and_a_jobs_series_end_with_it(namespace, volume, spec, tmp_path):
    variables = {"__rate_interval": "5m", "__range": "5m", "namespace": namespace.name}
    queries = [
        string.Template(target["expr"]).substitute(variables, job_name="held")
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", ())
    ]
    with (
        network.forward(operator_address(), 9090) as target,
        prometheus(target, tmp_path) as query,
    ):

        def without_data():
            return [text for text in queries if all(map(math.isnan, query(text)))]

        bytes_read = 'podreduce_data_bytes_total{flow="read"}'
        [read_before] = shell.wait_for("the bytes read", lambda: query(bytes_read))
        namespace.submit(spec | {"inputs": [{"path": "/data/missing"}]}, "failing").fails()
        held = namespace.submit(spec, "held")
        held.wait_until(lambda status: status.get("maps", {}).get("summary") == "4/4")
        assert_soon(without_data, [])
        with urlopen(f"http://{target}/metrics") as answer:
            subprocess.run(["promtool", "check", "metrics"], input=answer.read(), check=True)

        (volume / "gate").touch()
        read = held.completes()["stats"]["inputBytes"]
        of_the_job = f'{{namespace="{namespace.name}", job_name!=""}}'
        jobs = f'podreduce_jobs{{namespace="{namespace.name}"}} > 0'
        assert_soon(
            lambda: (query(of_the_job), query(jobs), query(bytes_read)),
            ([], [1, 1], [read_before + read]),
        )
        assert query('increase(podreduce_retries_total{cause="failed"}[5m])')[0] >= 1


def test_a_tenant_sees_the_jobs_of_their_own_namespace_and_no_others(new_namespace, tmp_path):
    tenants = {"red-job": new_namespace(), "blue-job": new_namespace()}
    for name, namespace in tenants.items():
        namespace.submit(word_count("/data/in", "/data/out", suspend=True), name)

    for (name, own), (others_name, other) in permutations(tenants.items()):
        with ui(own, tmp_path) as url:
            listed = urllib3.request("GET", url).data.decode()
            assert name in listed and others_name not in listed
            assert urllib3.request("GET", f"{url}jobs/{own.name}/{name}").status == 200
            for path in (other.name, f"{other.name}/{others_name}"):
                assert urllib3.request("GET", f"{url}jobs/{path}").status == 403


def test_a_jobs_page_is_live_and_outlasts_the_operator_and_its_pods(
    namespace, volume, spec, tmp_path
):
    job = namespace.submit(spec)

    with ui(namespace, tmp_path, job.name) as url, open_page() as page:
        page.goto(url)
        expect(page.locator(".bar.reduce.running").first).to_be_attached(timeout=90_000)
        expect(page.locator(".bar.map.accepted")).to_have_count(4, timeout=90_000)
        kube.kubectl("delete", "pods", "-n", release.NAMESPACE, "-l", OPERATOR)
        (volume / "gate").touch()
        expect(page.locator("h1")).to_contain_text("Succeeded", timeout=90_000)

        assert namespace.leftovers() == []
        expect(page.locator(".bar.map.accepted")).to_have_count(4)
        expect(page.locator(".bar.failed")).to_have_count(1)
        expect(page.locator(".partitions rect")).to_have_count(2)
        expect(page.locator("#datanodes")).to_contain_text("MiB")
        expect(page.locator("#counters")).to_contain_text("40,000")
        page.locator("#errors summary").click()
        expect(page.get_by_text('raise ValueError("<b>only once</b>")')).to_be_visible()
