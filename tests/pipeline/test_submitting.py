"""What `submit()` and `manifest()` send to the cluster, run again as a worker would."""

import base64
import io
import json
import runpy
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from podreduce import Job, JobFailed, PipelineError, read
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import PICKLED_JOB
from podreduce.stages.fingerprint import fingerprint
from podreduce_operator.cli.group import podreduce as main
from podreduce_operator.client.errors import ClientError
from podreduce_operator.local.runner import LocalRun
from tests.cli.api_server import answering, kubeconfig
from tests.cli.test_waiting import FAILED, NOT_FOUND, SUCCEEDED, event, job
from tests.pipeline.conftest import rows_in, write

SCRIPT = """
    import os, podreduce
    from rules import is_dear

    least = int(os.environ.get("LEAST", 11))
    dear = podreduce.read("{0}/items.parquet").filter(lambda row: is_dear(row, least))
    job = podreduce.Job(dear.write("{0}/out", format="parquet"), workers={{"max": 3}})
"""


@pytest.fixture
def script(folder, monkeypatch):
    write("src/daily_sales.py", SCRIPT.format(folder))
    write("src/rules.py", "def is_dear(row, least): return row['price'] > least")

    def load():
        with monkeypatch.context() as patch:
            patch.syspath_prepend("src")
            return runpy.run_path("src/daily_sales.py", run_name="__main__")["job"]

    return load


def submit(pipeline, answers, **options):
    posted = []
    with answering(answers, posted) as port:
        Path("kubeconfig").write_text(kubeconfig(port))
        return pipeline.submit("data", kubeconfig="kubeconfig", **options).wait(), posted


def failure_of(spec):
    failure = LocalRun(JobSpec.model_validate(spec), "job", 1).run().status.failure
    return failure and failure.message


def test_a_job_in_a_file_travels_as_source_with_its_modules(script, folder):
    done = SUCCEEDED | {"status": SUCCEEDED["status"] | {"counters": {"rows": 2}}}
    answers = [NOT_FOUND, (201, job()), event("MODIFIED", done)]
    result, [posted] = submit(script(), answers, resumable=True)
    spec = posted["spec"]
    assert (result.counters, posted["metadata"]["name"]) == ({"rows": 2}, "daily-sales")
    assert spec["code"] == Path("src/daily_sales.py").read_text()
    assert (spec["workers"], spec["inputs"]) == ({"max": 3}, [{"path": f"{folder}/items.parquet"}])
    assert [output["path"] for output in spec["outputs"]] == [f"{folder}/out"]
    assert spec.pop("resumable")
    assert spec == json.loads(json.dumps(script().manifest()["spec"]))
    Path("src").rename("gone")
    assert failure_of(spec) is None
    assert len(rows_in("out")) == 2


def test_a_file_that_builds_another_job_on_the_cluster_fails(script, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LEAST", "5")
        spec = script().manifest()["spec"]
    assert "builds a different pipeline here" in failure_of(spec)
    assert not Path("out").exists()


def test_any_other_job_travels_as_a_pickle_outside_the_spec(folder):
    secret = "not for other jobs"
    rows = read(folder / "items.parquet").map(lambda row: {"text": secret})
    pipeline = Job(rows.write(folder / "out", format="parquet"), name="job")
    with pytest.raises(PipelineError, match="a manifest can't hold a pickle"):
        pipeline.manifest()
    answers = [
        NOT_FOUND,
        (201, {}),
        (201, {}),
        (201, job()),
        (200, {}),
        event("MODIFIED", SUCCEEDED),
    ]
    _, [_, config_map, posted] = submit(pipeline, answers)
    assert len(json.dumps(posted)) < 1000
    zipfile.ZipFile(io.BytesIO(base64.b64decode(config_map["binaryData"]["0"]))).extractall()
    spec = posted["spec"] | {"files": [{"path": PICKLED_JOB}]}
    version = "{}.{}".format(*sys.version_info)
    older = spec | {"code": spec["code"].replace(version, "3.9")}
    assert f"pickled by Python 3.9, but the workers' image has Python {version}" in failure_of(
        older
    )
    assert failure_of(spec) is None
    assert rows_in("out") == [{"text": secret}] * 5


def test_wait_raises_for_a_failed_job(script):
    with pytest.raises(JobFailed, match="code 2") as raised:
        submit(script(), [NOT_FOUND, (201, job()), event("MODIFIED", FAILED)])
    assert (raised.value.reason, raised.value.log) == ("TaskFailed", "oops")


def test_last_nights_success_is_not_taken_for_tonights(script):
    created = [(201, job()), event("MODIFIED", SUCCEEDED)]
    _, [posted] = submit(script(), [NOT_FOUND, *created])
    done = (200, SUCCEEDED | {"metadata": SUCCEEDED["metadata"] | posted["metadata"]})
    with pytest.raises(ClientError, match="daily-sales has already succeeded"):
        submit(script(), [done])
    assert submit(script(), [done, (200, {}), *created], replace=True)[1][-1] == posted
    assert submit(script(), [done], name="daily-sales", replace=True)[1] == []
    with answering([done]) as port:
        Path("kubeconfig").write_text(kubeconfig(port))
        result = CliRunner().invoke(main, "submit src/daily_sales.py --kubeconfig kubeconfig")
    assert (result.exit_code, "has already succeeded" in result.stderr) == (1, True)


def test_a_job_under_the_guard_is_not_one_that_a_file_defines():
    build = "job = podreduce.Job(podreduce.read('/in').write('/out'))"
    write("guarded.py", f"import podreduce\nif __name__ == '__main__':\n    {build}")
    with pytest.raises(PipelineError, match="would have to be pickled"):
        runpy.run_path("guarded.py", run_name="__main__")["job"].manifest()


def test_a_job_in_a_package_travels_with_the_package(folder, monkeypatch):
    write("shop/__init__.py", "")
    write("shop/rules.py", "def is_dear(row, least): return row['price'] > least")
    write("shop/daily.py", SCRIPT.format(folder).replace("from rules", "from .rules"))
    with monkeypatch.context() as patch:
        patch.syspath_prepend(folder)
        spec = __import__("shop.daily").daily.job.manifest()["spec"]
    assert failure_of(spec) is None
    assert len(rows_in("out")) == 2


@pytest.mark.parametrize(
    "code",
    [
        "f = lambda row: row > N",
        "f = lambda row, n=N: row > n",
        "f = (lambda n: lambda row: [n for _ in row])(N)",
        "def g(): return {'a': {N}}\nf = lambda: g()",
        "import functools; f = functools.partial(max, N)",
        "import argparse; args = argparse.Namespace(n=N); f = lambda: args.n",
        "class f:\n limit = N",
        "class f:\n _limit = N",
        "import pandas; f = pandas.DataFrame({'rate': [N], 'day': pandas.Timestamp(0)})",
        "import pandas; f = pandas.Series([0.5], index=[N])",
        "import numpy; f = numpy.array([str(N)], object)",
        "class C:\n def __init__(self): self.n = [0]\nf = C(); f.n[0] = N",
    ],
)
def test_a_fingerprint_has_the_values_that_a_function_uses(code):
    def of(number, module):
        exec(code, names := {"N": number, "__name__": module})
        return fingerprint(names["f"])

    assert of(1, "__main__") == of(1, "podreduce_job") != of(2, "podreduce_job")
