"""`podreduce ui`, against a stand-in API server on which each token has its own namespaces."""

import json
import queue
import re
import threading
import time
from contextlib import ExitStack
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import urllib3

from podreduce_operator.client.kube import Cluster
from podreduce_operator.client.ui import ClusterJobs
from podreduce_operator.monitor.listing import ROOT
from podreduce_operator.monitor.server import serving
from tests.cli.api_server import kubeconfig
from tests.monitor.samples import hostile_job

NAMESPACES = {"red", "blue", "green"}


def job_object(namespace, name):
    names = {"namespace": namespace, "name": name, "uid": f"{namespace}-{name}"}
    return {
        "metadata": names | {"creationTimestamp": "2026-01-01T00:00:00Z", "resourceVersion": "1"},
        "spec": {"inputs": [{"path": f"/{name}/in"}], "output": {"path": f"/{name}/out"}},
    }


class ApiServer(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        rights = server.rights[self.headers["Authorization"].removeprefix("Bearer ")]
        namespace, _, rest = url.path.partition("/namespaces/")[2].partition("/")
        name = rest.partition("/")[2]
        jobs = [job for job in server.jobs if namespace in ("", job["metadata"]["namespace"])]
        if rights != "all" and namespace not in rights:
            self.answer(403, {"reason": "Forbidden", "message": "access is forbidden"})
        elif "watch" in parse_qs(url.query):
            self.answer(200, server.events.get())
        elif rest.startswith(("events", "tasktrackers")):
            self.answer(200, {"items": [], "metadata": {}})
        elif "mapreducejobs" in url.path and not name:
            self.answer(200, {"items": jobs, "metadata": {"resourceVersion": "1"}})
        elif found := [job for job in jobs if job["metadata"]["name"] == name]:
            self.answer(200, found[0])
        else:
            self.answer(
                200 if namespace in NAMESPACES and not name else 404, {"reason": "NotFound"}
            )

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), ApiServer) as server:
        server.rights = {"admin": "all", "ann": {"red", "green"}, "bob": {"blue"}}
        server.jobs = [job_object(name, f"{name}-job") for name in NAMESPACES]
        server.events = queue.Queue()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
        for _ in NAMESPACES:
            server.events.put({"type": "ERROR", "object": {}})


@pytest.fixture
def pages_of(api, tmp_path):
    def start(user, namespace):
        config = json.loads(kubeconfig(api.server_port))
        config["users"] = [{"name": user, "user": {"token": user}}]
        config["contexts"][0]["context"]["user"] = user
        (tmp_path / user).write_text(json.dumps(config))
        jobs = ClusterJobs(Cluster(namespace, kubeconfig=str(tmp_path / user)))
        address = servers.enter_context(serving(jobs))
        return lambda path: urllib3.request("GET", address + path.removeprefix(ROOT)).data.decode()

    with ExitStack() as servers:
        yield start


def listed(page):
    return {name for name in (*NAMESPACES, "new") if f">{name}-job<" in page}


def wait_until(check):
    give_up_at = time.monotonic() + 30
    while not check():
        assert time.monotonic() < give_up_at
        time.sleep(0.02)


def test_each_user_sees_the_jobs_that_they_may_read_and_no_others(pages_of):
    admin, ann, bob = pages_of("admin", "red"), pages_of("ann", "red"), pages_of("bob", "blue")

    assert [listed(read("/")) for read in (admin, ann, bob)] == [NAMESPACES, {"red"}, {"blue"}]
    assert "/red-job/in" in ann("/jobs/red/red-job")
    for path in ("/jobs/red", "/jobs/red/red-job", "/jobs/red/red-job/logs", "/jobs/red/none"):
        assert "Not allowed" in bob(path) and "red-job" not in bob(path)
    assert listed(ann("/?namespace=green")) == {"green"}
    assert listed(ann("/")) == {"red", "green"}


def test_a_mistyped_namespace_is_named_as_the_cause(pages_of):
    admin, bob = pages_of("admin", "red"), pages_of("bob", "bleu")

    assert "There is no namespace rde." in admin("/jobs/rde")
    assert "There is no namespace ../x." in admin("/?namespace=../x")
    assert "the namespace is mistyped" in bob("/")


def test_the_page_the_report_and_the_status_say_the_same(api, pages_of, podreduce):
    view = hostile_job()
    api.jobs = [job_object("red", "job") | {"status": view.status.to_json()}]
    read = pages_of("admin", "red")
    options = "--namespace red --kubeconfig admin"
    assert podreduce(f"report job page.html {options}").exit_code == 0

    printed = podreduce(f"status job {options}").stdout
    for page in (read("/jobs/red/job"), Path("page.html").read_text()):
        section = re.search(r'id="findings">.*?</section>', page, re.DOTALL)[0]
        shown = [unescape(re.sub("<[^>]+>", "", text)) for text in re.findall("<p>.*", section)]
        assert len(shown) == 3
        assert all(finding.strip() in printed for finding in shown)


def test_a_steps_kept_logs_are_read_from_the_viewers_own_storage(api, pages_of, tmp_path):
    logs = [["0-map-0-0", "parse", False, "<b>hello"], ["1-map-0-0", "sum", False, "goodbye"]]
    (kept := tmp_path / ".podreduce_logs-out").mkdir()
    (kept / "logs.json").write_text(json.dumps({"uid": "red-job", "logs": logs}))
    status = {"phase": "Succeeded", "steps": [{"name": "parse"}, {"name": "sum"}]}
    api.jobs = [job_object("red", "job") | {"status": status}]
    api.jobs[0]["spec"]["output"]["path"] = str(tmp_path / "out")
    read = pages_of("ann", "red")

    page = read(re.search(r'href="([^"]+)">Logs', read("/jobs/red/job"))[1])

    assert "&lt;b&gt;hello" in page and "goodbye" not in page


def test_the_list_follows_the_cluster_and_ends_with_the_users_rights(api, pages_of):
    bob = pages_of("bob", "blue")
    assert listed(bob("/")) == {"blue"}

    api.events.put({"type": "ADDED", "object": job_object("blue", "new-job")})
    api.events.put({"type": "DELETED", "object": job_object("blue", "blue-job")})
    wait_until(lambda: listed(bob("/")) == {"new"})

    api.rights["bob"] = set()
    api.events.put({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "2"}}})
    wait_until(lambda: "Not allowed" in bob("/"))
