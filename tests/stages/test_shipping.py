import base64
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from podreduce.model import mounts
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import RequirementsSpec
from podreduce.tasks.host import Worker
from podreduce.tracker.requirements import Environment
from podreduce.tracker.shipped_files import fetch_files
from tests.stages.wheels import write_wheel, zipped


@pytest.fixture(autouse=True)
def without_pip_settings(monkeypatch):
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


def tarred(members, **attributes):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            for attribute, value in attributes.items():
                setattr(member, attribute, value)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def inline_archive(data):
    return {"base64": base64.b64encode(data).decode(), "name": "archive", "unpack": True}


@pytest.fixture
def worker_with(tmp_path):
    def make(*files):
        spec = {"inputs": [{"path": "in"}], "output": {"path": "out"}, "files": files}
        worker = Worker(
            spec=JobSpec.model_validate(spec),
            job_name="job",
            job_uid="uid",
            in_pod=False,
            node_names=frozenset(),
            slots=1,
            job_slots=1,
            slot_memory=2**28,
            scratch=tmp_path / "scratch",
            shuffle_token="token",
        )
        worker.working_folder.mkdir(parents=True)
        return worker

    return make


def test_code_side_files_and_packages_reach_every_slot(tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/__init__.py").write_text("WORD = 'folder'")
    (tmp_path / "jobs/words.py").write_text(
        "import logging, subprocess, sys, jobs, greeting, from_zip, from_tar\n"
        "def mapper(offset, line):\n"
        "    logging.info('mapping %s', line)\n"
        "    show = [sys.executable, '-Pc', 'import from_zip; print(from_zip.WORD)']\n"
        "    words = [module.WORD for module in (jobs, greeting, from_zip, from_tar)]\n"
        "    words += [open(name).read() for name in ('lookup.txt', 'notes/inline.txt')]\n"
        "    yield line, ' '.join([*words, subprocess.check_output(show, text=True).strip()])\n"
    )
    (tmp_path / "table.txt").write_text("alias")
    (tmp_path / "lib.tgz").write_bytes(tarred({"from_tar.py": "WORD = 'tar'"}))
    (tmp_path / "in.txt").write_text("a\nb\n")
    write_wheel(tmp_path / "wheels")
    spec = {
        "inputs": [{"path": "in.txt", "linesPerSplit": 1}],
        "output": {"path": "out"},
        "steps": [{"mapper": {"function": "jobs.words:mapper"}}],
        "requirements": {"packages": ["greeting==1.0"], "wheels": "wheels"},
        "files": [
            {"path": "jobs"},
            {"path": "wheels"},
            {"path": "table.txt", "name": "lookup.txt"},
            {"path": "lib.tgz", "unpack": True},
            {"text": "inline", "name": "notes/inline.txt"},
            inline_archive(zipped({"from_zip.py": "WORD = 'zip'"})),
        ],
    }
    manifest = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob", "spec": spec}
    (tmp_path / "job.yaml").write_text(json.dumps(manifest))
    command = [Path(sys.executable).with_name("podreduce"), "run", "job.yaml", "--slots", "2"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert "INFO root: mapping b" in ended.stderr
    assert [part.read_text() for part in sorted(tmp_path.glob("out/part-*"))] == [
        f"{line}\tfolder wheel zip tar alias inline zip\n" for line in "ab"
    ]


def test_requirements_come_from_the_named_index(tmp_path):
    write_wheel(tmp_path / "index/greeting")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    environment = Environment(tmp_path / "python")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        index = f"http://127.0.0.1:{server.server_port}"
        environment.install(RequirementsSpec(packages=["greeting"], index=index), tmp_path)
        server.shutdown()
    assert (environment.packages / "greeting.py").exists()
    assert not (environment.packages / "numpy").exists()


def test_a_requirement_that_cannot_be_met_is_named(tmp_path):
    requirements = RequirementsSpec(packages=["greeting"], wheels=str(tmp_path))
    with pytest.raises(AttemptError, match="No matching distribution found for greeting"):
        Environment(tmp_path / "python").install(requirements, tmp_path)


def test_a_config_map_is_copied_from_its_mount(worker_with, tmp_path, monkeypatch):
    mount = tmp_path / "mounts/tables"
    (mount / "..data").mkdir(parents=True)
    (mount / "..data/a.txt").write_text("a")
    (mount / "a.txt").symlink_to("..data/a.txt")
    monkeypatch.setattr(mounts, "CONFIG_MAPS", mount.parent)
    worker = worker_with({"configMap": "tables"}, {"configMap": "tables", "name": "more"})
    (worker.working_folder / "a.txt").write_text("left by a killed slot")
    fetch_files(replace(worker, in_pod=True))
    files = (path for path in worker.working_folder.rglob("*") if path.is_file())
    found = {str(path.relative_to(worker.working_folder)): path.read_text() for path in files}
    assert found == {"a.txt": "a", "more/a.txt": "a"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([{"configMap": "tables"}], "ConfigMap tables exists only on a cluster"),
        ([{"path": "/no/such/file"}], "/no/such/file does not exist"),
        ([{"text": "", "name": "../escaped"}], "would be outside"),
        ([{"text": "", "name": "a"}] * 2, "two are named 'a'"),
        ([{"base64": "?", "name": "a"}], "a is not in base64"),
        ([inline_archive(b"text")], "can't be unpacked"),
        ([inline_archive(tarred({"a": "x" * 9999})[:-30])], "can't be unpacked"),
        ([inline_archive(zipped({"../../escaped": ""}))], "would be outside"),
        ([inline_archive(tarred({"../../escaped": ""}))], "outside"),
        ([inline_archive(tarred({"a": ""}, type=tarfile.SYMTYPE, linkname="../.."))], "outside"),
    ],
)
def test_a_file_that_cannot_be_shipped_is_named(worker_with, tmp_path, files, message):
    with pytest.raises(JobError, match=message):
        fetch_files(worker_with(*files))
    assert not list(tmp_path.rglob("escaped"))
