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
PRICE = "l_extendedprice * (1 - l_discount)"
TPCH = {
    1: f"""select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum({PRICE}),
        sum({PRICE} * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        from lineitem where l_shipdate <= date '1998-09-02' group by all order by all""",
    3: f"""select l_orderkey, sum({PRICE}) as revenue, o_orderdate, o_shippriority
        from customer, orders, lineitem
        where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
        and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by all order by revenue desc, o_orderdate limit 10""",
    5: f"""select n_name, sum({PRICE}) as revenue
        from customer, orders, lineitem, supplier, nation, region
        where c_custkey = o_custkey and l_orderkey = o_orderkey and l_suppkey = s_suppkey
        and c_nationkey = s_nationkey and s_nationkey = n_nationkey and n_regionkey = r_regionkey
        and r_name = 'ASIA' and year(o_orderdate) = 1994 group by all order by revenue desc""",
    6: """select sum(l_extendedprice * l_discount) from lineitem
        where year(l_shipdate) = 1994 and l_discount between 0.05 and 0.07 and l_quantity < 24""",
    9: f"""select n_name, year(o_orderdate), sum({PRICE} - ps_supplycost * l_quantity)
        from part, supplier, lineitem, partsupp, orders, nation
        where s_suppkey = l_suppkey and ps_suppkey = l_suppkey and ps_partkey = l_partkey
        and p_partkey = l_partkey and o_orderkey = l_orderkey and s_nationkey = n_nationkey
        and p_name like '%green%' group by all order by 1, 2 desc""",
    18: """select c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
        from customer, orders, lineitem
        where o_orderkey in (
            select l_orderkey from lineitem group by 1 having sum(l_quantity) > 300)
        and c_custkey = o_custkey and o_orderkey = l_orderkey
        group by all order by o_totalprice desc, o_orderdate limit 100""",
}


def test_tpch_equals_duckdb():
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", "0.01", "--output-dir", "tables"], check=True)
    run_job(Job.load(EXAMPLES / "tpch/tpch.py"))

    with duckdb.connect() as sql:
        for table in Path("tables").iterdir():
            sql.read_parquet(str(table)).create_view(table.stem)
        for number, query in TPCH.items():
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
