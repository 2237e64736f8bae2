from tests.cluster.commit_faults import CommitTrial
from tests.cluster.workloads import SMALL_WORKERS, parse_counts, word_count, write_words
from tests.testbed import s3
from tests.testbed.hosts import CONTROL


def fetch(path):
    """Through the server's own file interface, which asks for no credentials."""
    url = f"http://{CONTROL.address}:8888/buckets/{s3.BUCKET}/{path}"
    return CONTROL.run("busybox", "wget", "-qO-", url)


def test_s3_with_credentials_from_a_secret_and_a_killed_or_damaged_commit(namespace, tmp_path):
    """One test, as the server is slow to start."""
    expected = write_words(tmp_path / "words", 100)
    source = namespace.put(tmp_path / "words")
    with s3.on_cluster(namespace) as access:
        spec = word_count(source, f"s3://{s3.BUCKET}/counts", s3=access, workers=SMALL_WORKERS)
        namespace.submit(spec).completes()
        assert parse_counts(fetch("counts/part-00000").rstrip("\n") + "\n") == expected
        assert not fetch("counts/_SUCCESS")

        trial = CommitTrial.prepare(namespace, access)
        assert trial.run("killed", "/out/k=2") == "exact"
        assert trial.run("damaged", 0, "shorten") == "failed, with the old output intact"
