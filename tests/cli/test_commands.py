"""What the commands do without a cluster."""

import gzip
import json
import os
import pty
import random
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from tests.cli.api_server import kubeconfig

PROGRAM = Path(sys.executable).with_name("podreduce")
JOB = "def mapper(offset, line):\n    yield line, 1\n"
PATHS = "-i hdfs://namenode/in --output hdfs://namenode/out"


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def on_a_terminal(*arguments):
    near, far = pty.openpty()
    pieces = []
    with subprocess.Popen([PROGRAM, *arguments], stdout=far, stderr=far):
        os.close(far)
        with pytest.raises(OSError):  # How a terminal says that its program has ended.
            while True:
                pieces.append(os.read(near, 4096))
    os.close(near)
    return b"".join(pieces).decode()


def test_a_run_leaves_a_page_and_a_whole_history_without_importing_the_servers(podreduce):
    code = "from words import split\ndef mapper(_, line):\n    return split(line)\n"
    write({"job.py": code, "words.py": "def split(s): return [(w, 1) for w in s.split()]"})
    write({"in": "a b a\n"})

    command = [sys.executable, "-X", "importtime", PROGRAM, "run", "job.py", "--reducers=3"]
    run = subprocess.run([*command, "-i", "in", "--output=out"], capture_output=True, text=True)

    assert run.returncode == 0, run.stderr[-2000:]
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"kopf", "kubernetes", "aiohttp", "jinja2", "prometheus_client", "rich"}
    history = json.loads(Path("out/_history.json").read_text())
    assert (history["version"], history["status"]["phase"]) == (1, "Succeeded")
    assert history["partitions"][0]["reducers"] == 3
    history["status"]["addedByALaterRelease"] = True
    write({"out/_history.json": json.dumps(history)})
    assert sorted(podreduce("cat out").stdout.splitlines()) == ["a\t1", "a\t1", "b\t1"]
    for source in ("out", "out/_history.json"):
        assert podreduce(f"report {source} page.html").exit_code == 0
        assert "3 reducers" in Path("page.html").read_text()


def test_a_jobs_escape_sequences_never_reach_a_terminal(podreduce):
    title = "\x1b]0;taken\x07"
    code = "def mapper(_, line):\n    print('saw', line)\n    raise OSError(line)\n"
    write({"job.py": code, "in/part": title})

    failure = on_a_terminal("run", "job.py", "-i", "in", "--output=out", "--report=page.html")
    content = on_a_terminal("cat", "in")

    for shown in (failure, content):
        assert r"\x1b]0;taken\x07" in shown and title not in shown
    assert r"saw \x1b]0;taken" in failure
    assert podreduce("cat in").stdout_bytes == title.encode()
    assert "the mapper raised OSError" in Path("page.html").read_text()


def test_cat_unpacks_parts_in_order_and_passes_over_markers(podreduce):
    write({"out/part-00001.gz": gzip.compress(b"b\n"), "out/part-00000": "a\n", "out/_x": "x\n"})
    pq.write_table(pa.table({"word": ["é"], "count": [2]}), "out/part-00002.parquet")

    first, second, row = podreduce("cat out").stdout.splitlines()

    assert (first, second, json.loads(row)) == ("a", "b", {"word": "é", "count": 2})


def test_cat_gives_parquet_rows_the_columns_of_their_folders(podreduce):
    pq.write_to_dataset(pa.table({"day": ["1/2"], "count": [2]}), "out", partition_cols=["day"])

    assert json.loads(podreduce("cat out").stdout) == {"day": "1/2", "count": 2}


def test_a_dry_run_prints_a_manifest_that_holds_the_files_and_is_itself_a_job(podreduce):
    write({"My_Job.py": f"import lib.text\n{JOB}", "lib/__init__.py": "", "unused.py": ""})
    write({"lib/text.py": "import extra", "extra.py": "", "table.bin": b"\xff"})

    printed = podreduce(f"-n team submit My_Job.py {PATHS} --file table.bin --dry-run").stdout

    manifest = yaml.safe_load(printed)
    assert manifest["metadata"] == {"name": "my-job", "namespace": "team"}
    names = {file["name"] for file in manifest["spec"]["files"]}
    assert names == {"table.bin", "lib/__init__.py", "lib/text.py", "extra.py"}
    write({"again.yaml": printed})
    assert json.loads(podreduce("submit again.yaml --dry-run -o json").stdout) == manifest


@pytest.mark.parametrize(
    ("code", "exit_code", "said"),
    [
        (JOB, 0, "job.py is valid"),
        (f"{JOB}def reduce(key, values): ...", 2, "reducer"),
        ("def mapper(:", 2, "line 1"),
        (f"import no_such_module\n{JOB}", 2, "no_such_module"),
    ],
)
def test_validate_loads_the_code(podreduce, code, exit_code, said):
    write({"job.py": code})

    result = podreduce("validate job.py")

    assert (result.exit_code, said in result.output) == (exit_code, True), result.output


@pytest.mark.parametrize(
    ("line", "exit_code", "said"),
    [
        ("status", 1, "there is no kubeconfig at"),
        ("status --kubeconfig job.py", 1, "can't be used"),
        ("status --kubeconfig closed --context other", 1, "other"),
        ("logs job --kubeconfig closed", 1, "no answer from http://127.0.0.1"),
        ("submit job.py -i in --output out --kubeconfig closed", 2, "a path on this machine"),
        (f"submit job.py {PATHS} --file missing --dry-run", 2, "missing does not exist"),
        ("submit job.py -i /in --output /out --file large --dry-run", 2, "--staging"),
        ("run twice.yaml", 2, 'path is given twice\n  in "twice.yaml", line 4'),
        ("streaming -input a -output b --settings twice.yaml", 1, "path is given twice"),
        ("cat no/such", 1, "does not exist"),
        ("cat cut.gz", 1, "cut.gz: it is damaged"),
        ("report job.py page.html", 1, "is not a job's history"),
        ("report partial.json page.html", 1, "incomplete"),
        (f"run job.py {PATHS} --report no/page.html", 2, "there is no folder no"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(podreduce, line, exit_code, said):
    write({"job.py": JOB, "large": random.Random(0).randbytes(2**20)})
    write({"cut.gz": gzip.compress(b"text")[:-6], "partial.json": '{"version": 1}'})
    write({"twice.yaml": "spec:\n  inputs:\n    - path: a\n      path: b\n"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        write({"closed": kubeconfig(closed.getsockname()[1])})

        result = podreduce(line)

    assert (result.exit_code, said in result.stderr) == (exit_code, True), result.stderr
