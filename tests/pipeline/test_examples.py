"""The pipeline examples, against answers that are worked out without podreduce."""

import csv
import gzip
import json
import random
import string
import subprocess
import sys
from collections import Counter
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from podreduce import Job
from podreduce.testing import run_job

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_tpch_equals_duckdb():
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", "0.02", "--output-dir", "tables"], check=True)
    run_job(Job.load(EXAMPLES / "tpch/tpch.py"))

    with duckdb.connect() as sql:
        for table in Path("tables").iterdir():
            sql.read_parquet(str(table)).create_view(table.stem)
        *queries, _ = (EXAMPLES / "tpch/queries.sql").read_text().split(";")
        assert len(queries) == 22
        for number, query in enumerate(queries, 1):
            parts = sorted(Path(f"answers/q{number}").glob("part-*"))
            ours = [value for row in pq.read_table(parts).to_pylist() for value in row.values()]
            theirs = [value for row in sql.sql(query).fetchall() for value in row]
            assert theirs
            assert ours == [pytest.approx(v) if isinstance(v, float) else v for v in theirs], number


def test_corpus():
    chance = random.Random(1)

    def document(group, alphabet=string.ascii_lowercase, words=200):
        text = " ".join("".join(chance.choices(alphabet, k=5)) for _ in range(words))
        return {"group": group, "text": text, "language": ("en", "de", "en")[group % 3]}

    originals = [document(group) for group in range(90)]
    edited = [own | {"text": f"Also: {own['text'][:-5]}edit"} for own in originals[:30]]
    junk = [document(-1, string.digits), document(-2, words=5), document(-3) | {"text": None}]
    documents = [*originals, *originals[20:50], *edited, *junk]
    chance.shuffle(documents)
    Path("in").mkdir()
    for number in range(3):
        lines = "".join(f"{json.dumps(own)}\n" for own in documents[number::3])
        Path(f"in/{number}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))

    example = EXAMPLES / "corpus/corpus.py"
    Job.load(example, params={"input": "in", "output": "out"}).run(slots=2)

    shards = pq.read_table("out/shards").to_pylist()
    groups = [row["group"] for row in shards]
    assert sorted(groups) == list(range(90)) != groups
    assert all(row in documents for row in shards)
    parts = (gzip.decompress(part.read_bytes()) for part in Path("out/rejects").glob("part-*"))
    rejects = [json.loads(line) for part in parts for line in part.splitlines()]
    assert sorted(rejects, key=lambda row: -row["group"]) == junk
    [part] = Path("out/languages").glob("part-*")
    counts = [(row["language"], int(row["documents"])) for row in csv.DictReader(part.open())]
    assert counts == Counter(own["language"] for own in originals).most_common()
    assert len(example.read_text().splitlines()) < 40
