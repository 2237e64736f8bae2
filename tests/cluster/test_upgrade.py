"""Jobs start on the released version, and the chart is upgraded while they run."""

import pytest

from tests.cluster.commit_faults import CommitTrial
from tests.cluster.workloads import ON_THE_CLAIM, parse_counts, read_parts, word_count, write_words
from tests.release import last_release
from tests.testbed import images, release, shell

# Under the released version, the named stage never ends.
CODE = """
import pathlib, time
import podreduce, podreduce.model

def hold(stage):
    while podreduce.params["held"] == stage and not hasattr(podreduce.model, "PROTOCOL"):
        pathlib.Path("/data", podreduce.params["name"] + ".reached").touch()
        time.sleep(0.2)

def mapper(offset, line):
    if offset == 9000:
        hold("map")
    podreduce.counters["lines"] += 1
    for word in line.split():
        yield word, 1

def reducer(word, counts):
    hold("reduce")
    yield word, sum(counts)
"""


@pytest.fixture
def released_image(operator, image, tmp_path):
    """The released version is installed, until the test upgrades it or ends."""
    released = images.build(last_release.check_out(tmp_path))
    images.load(released)
    release.deploy(released, chart=tmp_path / "charts/podreduce")
    yield released
    release.deploy(image)


@pytest.mark.timeout(900)
def test_running_jobs_finish_exactly_with_no_help(released_image, image, namespace):
    commits = CommitTrial.prepare(namespace)
    volume = commits.volume
    expected = write_words(volume / "words", 100)

    def start(name, held, **workers):
        spec = word_count("/data/words", f"/data/{name}", code=CODE, steps=[], splitSize=2500)
        spec |= {"params": {"name": name, "held": held}, "speculation": False}
        job = namespace.submit(spec | {"workers": ON_THE_CLAIM | {"max": 1} | workers}, name)
        shell.wait_for(name, (volume / f"{name}.reached").exists)
        return job

    finished = namespace.submit(word_count("/data/words", "/data/done", workers=ON_THE_CLAIM))
    suspended = start("suspended", "reduce")
    suspended.patch({"suspend": True})
    counting = [start("mapping", "map"), start("reducing", "reduce")]
    own_image = start("own-image", "map", image=released_image)
    committing = [commits.start("half-swapped", "/out/k=2"), commits.start("published", ".trash-")]
    assert "out/_SUCCESS" not in commits.files("half-swapped")
    final_status = finished.completes()

    release.deploy(image)

    for job in committing:
        commits.assert_exact(job)
    assert suspended.status()["phase"] == "Suspended"
    suspended.patch({"suspend": False})
    for job in (*counting, suspended):
        assert job.completes()["counters"] == {"lines": 100}
        assert parse_counts(read_parts(volume / job.name)) == expected
    assert finished.status().items() >= final_status.items()
    assert "job: Succeeded" in namespace.podreduce("status", finished.name).stdout
    refusal = own_image.fails()["failure"]["message"]
    assert f"the image {released_image} has a different version of podreduce" in refusal
    assert [path.name for path in volume.glob(".podreduce*")] == [".podreduce-own-image"]
    assert namespace.leftovers() == []
