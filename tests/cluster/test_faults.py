"""One of each fault, over all four phases. `python -m benchmarks.chaos` tries many more."""

import pytest

from tests.cluster.commit_faults import CommitTrial
from tests.cluster.faults import Trial


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("fault", "phase"),
    [
        ("kill_worker", "commit"),
        ("kill_worker", "reduce"),
        ("evict_worker", "shuffle"),
        ("kill_operator", "map"),
        ("restart_api_server", "reduce"),
        ("cut_node", "shuffle"),
        ("crash_node", "map"),
    ],
)
def test_the_answer_is_exact_and_nothing_is_left(namespace, tmp_path, fault, phase):
    seconds = Trial.prepare(namespace, tmp_path).run("job", fault, phase)
    print(f"{fault} during {phase}: work resumed after {seconds} s")


def test_a_commit_on_hdfs_that_is_killed_or_damaged(namespace):
    trial = CommitTrial.prepare(namespace)
    assert trial.run("killed", "/out/k=2") == "exact"
    assert trial.run("damaged", "/out/k=2", "remove") == "failed, with the old output intact"
