import base64
import json
import re
import zlib
from html import unescape
from pathlib import Path

import pytest
import urllib3

from podreduce.model.status import JobPhase, StepStatus
from podreduce_operator.monitor.graph import HEIGHT, lay_out_graph
from podreduce_operator.monitor.listing import ROOT
from podreduce_operator.monitor.pages import job_page
from podreduce_operator.monitor.server import Jobs, serving
from podreduce_operator.monitor.view import JobView
from tests.monitor.samples import hostile_job, job


@pytest.fixture(scope="module")
def ask():
    phases = (JobPhase.SUCCEEDED, JobPhase.RUNNING)
    many = [job(f"sum-{n:03}", "ab"[n % 2], phase=phases[n % 3 == 0]) for n in range(120)]
    with serving(Jobs(*many, hostile_job())) as address:

        def ask(path, method="GET", **headers):
            response = urllib3.request(method, address + path.removeprefix(ROOT), headers=headers)
            return response.status, response.headers, response.data.decode()

        yield ask


def names_in(page):
    return re.findall(r'href="/\w+/jobs/\w+/([^"]+)"', page)


@pytest.mark.parametrize(
    "host", ["example.com", "localhost.example.com", "127.0.0.1.example.com:80"]
)
def test_pages_are_refused_under_any_name_but_loopback(ask, host):
    status, _, text = ask("/", Host=host)

    assert status == 421
    assert "hostile" not in text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/", 200),
        ("/?q=<img src=x>&namespace=<img>", 200),
        ("/jobs/team/", 200),
        ("/jobs/team/hostile", 200),
        ("/jobs/team/hostile/", 200),
        ("/jobs/team/hostile/logs?step=<img>", 200),
        ("/jobs/team/<img src=x>", 404),
        ("/<img src=x>", 404),
    ],
)
def test_every_page_escapes_text_and_has_a_strict_policy(ask, path, expected):
    status, headers, text = ask(path, Host="localhost:1234")

    assert status == expected
    assert "&lt;img" in text and "<img" not in text
    assert headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "unsafe" not in headers["Content-Security-Policy"]


def test_the_pages_are_only_at_the_secret_address_and_reports_do_not_hold_it():
    with serving(Jobs(hostile_job())) as address:
        for path in ("/", "/jobs/team/hostile", f"{ROOT[:-1]}/", f"{ROOT}0/"):
            response = urllib3.request("GET", address.removesuffix(ROOT) + path)
            assert response.status in (403, 404)
            assert ROOT[1:] not in response.data.decode()
    assert ROOT[1:] not in job_page(hostile_job()).decode()


def test_nothing_can_be_changed_and_no_other_site_has_logs_read(ask):
    assert {ask("/jobs/team/hostile", method)[0] for method in ("POST", "DELETE")} == {405}
    assert ask("/jobs/team/hostile/logs", **{"Sec-Fetch-Site": "cross-site"})[0] == 403


def test_search_filters_order_and_page_are_all_in_the_address(ask):
    first = ask("/?q=SUM&phase=Succeeded&sort=name&order=ascending")[2]
    second = ask(unescape(re.search(r'rel="next" href="([^"]+)"', first)[1]))[2]

    assert names_in(first) + names_in(second) == [f"sum-{n:03}" for n in range(120) if n % 3]
    assert names_in(ask("/?q=sum-00&namespace=b&phase=Running&page=7")[2]) == ["sum-009", "sum-003"]
    assert "wrong value for sort" in ask("/?sort=colour")[2]


def test_a_job_object_of_the_first_release_opens_whole():
    stored = json.loads(Path(__file__).with_name("first_release.json").read_text())
    history = base64.b64encode(zlib.compress(json.dumps(stored).encode())).decode()
    names = dict.fromkeys(("name", "namespace", "uid"), "old")
    old = {
        "metadata": names | {"creationTimestamp": stored["status"]["startTime"]},
        "spec": {"inputs": [{"path": "/data/words"}], "output": {"path": "/data/counts"}},
        "status": stored["status"] | {"history": history},
    }

    page = job_page(JobView.of(old)).decode()

    assert page.count('class="bar ') == stored["attempts"]
    for text in ("/data/words", "/data/counts", "only once", "Run 2: 2 reducers", "lines"):
        assert text in page


def test_the_graph_runs_from_inputs_to_outputs_and_no_boxes_overlap():
    steps = [
        StepStatus(name="clean", inputs=["a"]),
        StepStatus(name="join", inputs=["b", "c"], after=[0]),
        StepStatus(name="top", after=[1], output="x"),
        StepStatus(name="copy", after=[0], output="y"),
    ]
    boxes = lay_out_graph(job(steps=steps)).boxes

    assert {box.label for box in boxes} == {*"abcxy", "clean", "join", "top", "copy"}
    assert all(source.x < box.x for box in boxes for source in box.sources)
    assert len({(box.x, box.y // HEIGHT) for box in boxes}) == len(boxes)
