"""The main job, from `kubectl apply` to what is left afterwards."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.cluster.workloads import WORD_COUNT, parse_counts, word_count, write_words
from tests.docs.test_manual import blocks
from tests.testbed import hdfs, shell
from tests.testbed.hosts import CONTROL
from tests.testbed.jobs import Job
from tests.testbed.tools import PROJECT, VERSION


def listing(url):
    """Each path under the URL, and the URL's own, with its permissions."""
    lines = (hdfs.dfs("-ls", "-d", url) + hdfs.dfs("-ls", "-R", url)).splitlines()
    return {line.split()[-1].removeprefix(url): line.split()[0] for line in lines}


def test_the_word_count_runs_on_books_in_hdfs_and_alike_on_this_machine(
    namespace, public_data, tmp_path
):
    books = sorted((public_data / "texts").glob("[a-z]*.txt"))
    expected = Counter(word for book in books for word in book.read_text().split())
    source, results = namespace.url("books"), namespace.url("results")
    hdfs.dfs("-mkdir", source)
    hdfs.dfs("-put", *books, source)
    manifest = yaml.safe_load((PROJECT / "examples/wordcount/wordcount.yaml").read_text())
    manifest["spec"] = word_count(source, f"{results}/counts")

    namespace.apply(manifest)
    namespace.kubectl("wait", "--for=condition=Complete", "mapreducejob/wordcount", "--timeout=90s")

    assert parse_counts(hdfs.dfs("-cat", f"{results}/counts/part-*")) == expected
    assert namespace.leftovers() == []
    assert listing(results) == {
        "": "drwxr-xr-x",
        "/counts": "drwxr-xr-x",
        "/counts/_SUCCESS": "-rw-r--r--",
        "/counts/_history.json": "-rw-r--r--",
        "/counts/part-00000": "-rw-r--r--",
    }
    header, row = namespace.kubectl("get", "mapreducejobs").splitlines()
    assert header.split() == ["NAME", "PHASE", "MAPS", "REDUCES", "LOCALITY", "AGE"]
    assert (row.split()[1], row.split()[3:5]) == ("Succeeded", ["1/1", "100%"])
    assert {"Planned", "Complete"} <= {event["reason"] for event in namespace.get("events")}

    manifest["spec"]["output"]["path"] = f"{results}/local"
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(manifest))
    CONTROL.run(Path(sys.executable).with_name("podreduce"), "run", tmp_path / "job.yaml")
    assert parse_counts(hdfs.dfs("-cat", f"{results}/local/part-*")) == expected


def test_scratch_claims_go_and_a_configured_umask_is_kept(namespace, tmp_path):
    expected = write_words(tmp_path / "words", 1000)
    site = "<property><name>fs.permissions.umask-mode</name><value>077</value></property>"
    literal = f"--from-literal=core-site.xml=<configuration>{site}</configuration>"
    job = namespace.submit(
        word_count(
            namespace.put(tmp_path / "words"),
            namespace.url("results/counts"),
            hdfs={"configMap": "hadoop"},
            workers={"scratch": {"storageClassName": "local", "size": "1Gi"}},
        )
    )
    shell.wait_for("a scratch claim", lambda: namespace.get("pvc"))
    # Made only now, since without it the pod can't start, and so its claim can't go unseen.
    namespace.kubectl("create", "configmap", "hadoop", literal)
    job.completes()
    assert parse_counts(job.output()) == expected
    assert set(listing(namespace.url("results")).values()) == {"drwx------", "-rw-------"}
    assert namespace.leftovers() == []


def test_the_tutorials_last_step(namespace, image, tmp_path):
    page, folder = PROJECT / "docs/tutorial.md", tmp_path / "tutorial"
    shutil.copytree(PROJECT / "examples/tutorial", folder)
    (folder / "sales.py").write_text(blocks(page, "python")[0])
    volume = folder / "volume.yaml"
    volume.write_text(volume.read_text().replace(f"podreduce:{VERSION}", image))
    for line in blocks(page, "sh")[-1].splitlines():
        program, *arguments = line.split()
        if program == "podreduce":
            program = Path(sys.executable).with_name(program)
        command = CONTROL.on_network("env", "-C", folder, program, "-n", namespace.name, *arguments)
        printed = shell.run(*command)
    assert printed.split() == ["country,revenue", "de,375.50", "fr,125.50"]


def test_the_example_for_a_cluster_without_hdfs(namespace, image):
    example = PROJECT / "examples/no-hdfs"
    namespace.apply((example / "job.yaml").read_text())
    status = Job(namespace, "licences").completes()
    namespace.apply((example / "show.yaml").read_text().replace(f"podreduce:{VERSION}", image))
    namespace.kubectl("wait", "--for=condition=Complete", "job/show", "--timeout=60s")
    counts = parse_counts(namespace.kubectl("logs", "job/show"))
    assert len(counts) == status["stats"]["outputRecords"]
    assert counts >= Counter((PROJECT / "LICENSE").read_text().split())


def test_jobs_that_cannot_succeed_say_why_and_change_nothing(namespace, tmp_path):
    (tmp_path / "root/taken").mkdir(parents=True)
    (tmp_path / "root/taken/part-00000").write_text("old\n")
    (tmp_path / "root/lines").write_text("1\n2\nthree\n")
    root = namespace.put(tmp_path / "root")
    hdfs.dfs("-chmod", "-R", "777", root)
    before = listing(root)
    raising = "def mapper(offset, line):\n    print('saw', line)\n    yield int(line), 1\n"
    specs = {
        "raises": word_count(f"{root}/lines", f"{root}/out", code=raising),
        "no-input": word_count(f"{root}/absent", f"{root}/out2"),
        "has-output": word_count(f"{root}/lines", f"{root}/taken"),
        "no-volume": word_count(f"{root}/lines", "/tmp/out"),
    }
    jobs = {name: namespace.submit(spec, name) for name, spec in specs.items()}
    failures = {name: job.fails()["failure"] for name, job in jobs.items()}

    described = jobs["raises"].describe()
    for shown in ("yield int(line), 1", "ValueError", f"{root}/lines", "offset 4", "saw three"):
        assert shown in described
    for name, reason, named in (
        ("no-input", "InputNotFound", f"{root}/absent"),
        ("has-output", "OutputExists", f"{root}/taken"),
        ("no-volume", "BadOutput", "/tmp/out"),
    ):
        assert failures[name]["reason"] == reason
        assert named in failures[name]["message"]
    assert namespace.leftovers() == []
    logs = {"/.podreduce_logs-out": "drwx------", "/.podreduce_logs-out/logs.json": "-rw-r--r--"}
    assert listing(root) == before | logs


def test_deleting_a_running_job_removes_its_pods_and_staging(namespace, tmp_path):
    write_words(tmp_path / "words", 10)
    code = "import time\ndef mapper(offset, line):\n    time.sleep(600)\n    yield line, 1\n"
    source, results = namespace.put(tmp_path / "words"), namespace.url("results")
    job = namespace.submit(word_count(source, f"{results}/out", code=code))
    job.wait_until(lambda status: status.get("maps", {}).get("running"))
    assert len(listing(results)) > 1
    job.delete()
    assert namespace.leftovers() == []
    assert results.rpartition("/")[2] not in hdfs.dfs("-ls", "/")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"splitSise": 1}, "splitSise"),
        ({"splitSize": "64MB"}, "splitSize"),
        ({"workers": {"max": 0}}, "workers.max"),
        ({"workers": {"slots": "2"}}, "workers.slots"),
        ({"workers": {"hostNetwork": True}}, "hostNetwork"),
        ({"output": {"path": "out", "format": "xml"}}, "output.format"),
        ({"steps": [{"mapper": {"function": "f", "command": "cat"}}]}, "exactly one of"),
        ({"steps": [{"reducer": {"function": "reducer"}, "reducers": 0}]}, "reducers"),
    ],
)
def test_a_wrong_field_is_refused_by_name_there_and_here(operator, tmp_path, fields, named):
    kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
    path = tmp_path / "job.yaml"
    path.write_text(yaml.safe_dump(kind | {"metadata": {"name": "a"}, "spec": WORD_COUNT | fields}))
    with pytest.raises(shell.CommandError, match=named):
        shell.run(*CONTROL.on_network("kubectl", "apply", "--dry-run=server", "-f", path))
    command = [Path(sys.executable).with_name("podreduce"), "run", path]
    local = subprocess.run(CONTROL.inside(*command), capture_output=True, text=True)
    assert (local.returncode, named in local.stderr) == (2, True)
