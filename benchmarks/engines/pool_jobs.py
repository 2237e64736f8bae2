"""MapReduce by hand: a process pool, which shuffles pickled dicts through files."""

import gc
import pickle
import tempfile
from collections import defaultdict
from multiprocessing import Pool
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from . import CORES, SALE_COLUMNS, map_sale, reduce_sales

PARTS = 4 * CORES


def start():
    gc.disable()
    return Pool(CORES)  # Forked, so every process has the same `hash`.


def python_reducer(pool, output, source):
    Path(output).mkdir()
    with tempfile.TemporaryDirectory(dir=Path(output).parent) as shuffle:
        pool.starmap(_map, [(file, Path(shuffle)) for file in Path(source).iterdir()], 1)
        pool.starmap(_reduce, [(part, Path(shuffle), output) for part in range(PARTS)], 1)


def _map(file, shuffle):
    parts = [[] for _ in range(PARTS)]
    for batch in pq.ParquetFile(file).iter_batches(4096, columns=SALE_COLUMNS, use_threads=False):
        for pair in map(map_sale, batch.to_pylist()):
            parts[hash(pair[0]) % PARTS].append(pair)
    for part, pairs in enumerate(parts):
        (shuffle / f"{part}-{file.name}").write_bytes(pickle.dumps(pairs, 5))


def _reduce(part, shuffle, output):
    groups = defaultdict(list)
    for file in shuffle.glob(f"{part}-*"):
        for key, value in pickle.loads(file.read_bytes()):
            groups[key].append(value)
    rows = [reduce_sales(key, values) for key, values in groups.items()]
    pq.write_table(pa.Table.from_pylist(rows), f"{output}/part-{part}")
