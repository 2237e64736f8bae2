import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from podreduce.inputs.detection import detect_format
from podreduce.model.errors import JobError
from podreduce.storage import Storage


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.csv", "b.TSV", "_SUCCESS"], "csv"),
        (["dt=1/a.jsonl.gz", "dt=2/b.json"], "jsonl"),
        (["part-00000", "part-00001.gz", "notes.txt"], "text"),
        (["_delta_log/0.json", "a.parquet"], "delta"),
        (["metadata/v1.metadata.json", "data/a.parquet"], "iceberg"),
    ],
)
def test_the_format_follows_extensions_and_markers(save, tmp_path, names, expected):
    for name in names:
        save(gzip.compress(b"x\n") if name.endswith(".gz") else "x\n", name)
    assert detect_format(str(tmp_path), Storage()) == expected


def test_a_file_with_no_extension_is_told_by_its_first_bytes(save, tmp_path):
    save("", "000000_0"), save("", "000002_0")
    pq.write_table(pa.table({"n": [1]}), tmp_path / "000001_0")
    assert detect_format(str(tmp_path), Storage()) == "parquet"


def test_a_mix_and_an_unknown_extension_are_refused(save, tmp_path):
    save("x\n", "a.csv"), save("x\n", "b.jsonl"), save("x\n", "c.xml")
    with pytest.raises(JobError, match=r"c\.xml: the format .* from the extension \.xml"):
        detect_format(str(tmp_path), Storage())
    with pytest.raises(JobError, match=r"CSV \(.*a\.csv\) and JSON Lines"):
        detect_format(str(tmp_path), Storage(), ["*.xml"])
    assert detect_format(str(tmp_path), Storage(), ["*.xml", "*.csv"]) == "jsonl"


def test_another_format_between_partitions_of_text_is_refused(tmp_path):
    for name in ("day=1/a.txt", "day=2/a.csv", "day=3/a.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("x,y\n1,2\n")
    with pytest.raises(JobError, match=r"it holds text .* and CSV"):
        detect_format(str(tmp_path), Storage())
