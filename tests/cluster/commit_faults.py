"""Holds a partitioned overwrite at one step of its commit, and kills it or damages its files."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.workloads import ON_THE_CLAIM
from tests.testbed import s3, shell
from tests.testbed.hosts import CONTROL

DAMAGES = ("none", "remove", "shorten")

# It holds a commit for good, once: at its n-th change to the storage, or at the one that names
# some text. It works in the released version too.
HOLD_THE_COMMIT = """
import itertools, os, pathlib, time
from podreduce.storage import Staging

def commit_until_held(self, *arguments, commit=Staging.commit):
    reached, where = pathlib.Path("/data", os.environ["GATE"] + ".reached"), os.environ["HELD_AT"]
    steps, held = itertools.count(), []

    def holding(change):
        def call(*given):
            if str(next(steps)) == where or (not where.isdigit() and where in str(given[-1])):
                held.append(reached.touch())
            while held:
                time.sleep(1)
            return change(*given)
        return call

    for name in ("create", "rename", "copy", "delete", "delete_if", "make_folders"):
        if hasattr(self._filesystem, name) and not reached.exists():
            setattr(self._filesystem, name, holding(getattr(self._filesystem, name)))
    commit(self, *arguments)

if "HELD_AT" in os.environ:
    Staging.commit = commit_until_held
"""
# Runs on the cluster's network. It makes the given changes, and prints every file in the folder.
CHANGE_AND_LIST = """
import json, posixpath, sys
from podreduce.storage import Storage

folder, changes = json.load(sys.stdin)
store = Storage().filesystem(folder)
for path, text in changes.items():
    store.delete(f"{folder}/{path}")
    if text is not None:
        store.make_folders(posixpath.dirname(f"{folder}/{path}"))
        store.write_bytes(f"{folder}/{path}", text.encode())
files = {path: store.read_bytes(file.url) for path, file in store.tree(folder).items()}
print(json.dumps({path: content.decode("latin-1") for path, content in files.items()}))
"""
CODE = """
import podreduce

def mapper(offset, line):
    podreduce.counters["lines"] += 1
    yield None, {"k": int(line), "v": "new"}
"""
OLD_ROW, NEW_ROW = '{"v": "old"}\n', '{"v": "new"}\n'
OLD = {f"out/k={k}/part-0000{n}.jsonl": OLD_ROW for k, n in ((0, 0), (1, 0), (1, 7), (2, 1))}
OLD |= {"out/_SUCCESS": ""}
NEW = {f"out/k={k}/part-0000{n}.jsonl": NEW_ROW for k, n in ((1, 0), (2, 0), (3, 1))}
NEW |= {"out/k=0/part-00000.jsonl": OLD_ROW, "out/_SUCCESS": ""}


@dataclass
class CommitTrial:
    namespace: object
    volume: Path
    s3_access: dict | None
    """Without it, the output is on HDFS."""

    @classmethod
    def prepare(cls, namespace, s3_access=None):
        volume = namespace.shared_volume()
        (volume / "hold_commit").mkdir(exist_ok=True)
        (volume / "hold_commit/sitecustomize.py").write_text(HOLD_THE_COMMIT)
        (volume / "keys").write_text("1\n2\n3\n")
        return cls(namespace, volume, s3_access)

    def start(self, name, held_at, **fields):
        """The job, once its commit is held. None if it ended without getting there."""
        self.files(name, OLD)
        variables = {"PYTHONPATH": "/data/hold_commit", "HELD_AT": str(held_at), "GATE": name}
        env = [{"name": variable, "value": value} for variable, value in variables.items()]
        output = {"format": "jsonl", "partitionBy": ["k"], "overwrite": True}
        spec = {
            "inputs": [{"path": "/data/keys"}],
            "output": output | {"path": f"{self._folder(name)}/out"},
            "code": CODE,
            "splitSize": 2,
            "workers": ON_THE_CLAIM | {"env": env},
            "s3": self.s3_access or {},
        }
        job, reached = self.namespace.submit(spec | fields, name), self.volume / f"{name}.reached"
        shell.wait_for("the commit", lambda: reached.exists() or "completionTime" in job.status())
        return job if reached.exists() else None

    def run(self, name, step, damage="none"):
        """Says how the job ended. None if its commit has fewer steps."""
        if not (job := self.start(name, step)):
            return None
        files = self._check_readers(name)
        parts = [path for path in files if ".podreduce" in path and files[path] == NEW_ROW]
        if damage != "none" and parts:
            self.files(name, {parts[-1]: {"remove": None, "shorten": NEW_ROW[:-3]}[damage]})
        self.namespace.kubectl("delete", "pods", f"--selector=podreduce.io/job={name}", "--now")
        status = job.wait_until(lambda status: "completionTime" in status)
        if status["phase"] == "Succeeded":
            self.assert_exact(job)
            return "exact"
        assert damage != "none" and "the staged file" in status["failure"]["message"], status
        if (files := self._check_readers(name)) == OLD:
            return "failed, with the old output intact"
        assert self.s3_access and "out/_SUCCESS" not in files, files
        return "failed after its copies began, and marked the output"

    def assert_exact(self, job):
        assert job.completes()["counters"] == {"lines": 3}
        files = self.files(job.name)
        assert json.loads(files.pop("out/_history.json"))["uid"] == job.read()["metadata"]["uid"]
        assert files == NEW, files

    def files(self, name, changes=None):
        given = json.dumps([self._folder(name), changes or {}])
        listed = self._on_network(sys.executable, "-c", CHANGE_AND_LIST, given=given)
        assert not listed.returncode, listed.stderr
        return json.loads(listed.stdout)

    def _check_readers(self, name):
        """They get all of the old rows, all of the new ones, or an error. Returns the files."""
        files = self.files(name)
        program = Path(sys.executable).with_name("podreduce")
        read = self._on_network(program, "cat", f"{self._folder(name)}/out")
        if read.returncode:
            assert "in the middle of a commit" in read.stderr, read.stderr
        else:
            assert read.stdout in (OLD_ROW * 4, OLD_ROW + NEW_ROW * 3), files
        return files

    def _folder(self, name):
        return f"s3://{s3.BUCKET}/{name}" if self.s3_access else self.namespace.url(name)

    def _on_network(self, *command, given=""):
        endpoint = {"AWS_ENDPOINT_URL": self.s3_access["endpoint"]} if self.s3_access else {}
        environment = shell.environment() | s3.KEYS | endpoint | {"HADOOP_USER_NAME": "podreduce"}
        return subprocess.run(
            CONTROL.inside(*command), input=given, capture_output=True, text=True, env=environment
        )
