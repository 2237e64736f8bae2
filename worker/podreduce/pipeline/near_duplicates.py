"""Near-deduplication: MinHash finds similar pairs, and connected components join them up.

Only hashes are shuffled, and no step needs a whole cluster of duplicates in memory.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from podreduce.model.spec.steps import MAX_REPEATS
from podreduce.pipeline.dataset import Dataset, blames_caller
from podreduce.pipeline.minhash import band_hashes, bands_for
from podreduce.pipeline.vertex import Named
from podreduce.records.batches import cut
from podreduce.sql.engine import quoted
from podreduce.stages.context import counters
from podreduce.stages.declarations import Step
from podreduce.stages.functions.marks import batch, check_positive
from podreduce.stages.operations import ALL_COLUMNS, Distinct, Select

Ids = NDArray[np.int64]

_ID = "podreduce_text_id"
_MERGES = "near_dedup merges"
_LINKS_AT_ONCE = 2**18
_TEXT_AT_ONCE = 2**19
"""In bytes. MinHash needs 20 times as many, and is faster while they fit in the cache."""


@blames_caller
def near_dedup(
    dataset: Dataset, column: str = "text", *, threshold: float = 0.7, ngram: int = 5
) -> Dataset:
    """Keeps one row of each group of rows whose texts in `column` are equal or nearly so.

    Texts are compared by their sets of `ngram` consecutive words, ignoring case and punctuation.
    Those whose Jaccard similarity is `threshold` are matched about 60% of the time, and at 0.15
    above it nearly always. Two texts that both match a third are in one group.
    """
    check_positive("ngram", ngram)
    if not 0 < threshold < 1:
        raise ValueError(f"the threshold must be between 0 and 1, not {threshold!r}")
    last = dataset._vertex
    last = last.inputs[0] if isinstance(last.operation, Named) else last
    # A text's id is its hash, so that every attempt gives it the same one.
    identity = {_ID: f"(md5_number_lower({quoted(column)}) >> 1)::bigint"}
    if last.operation != Distinct((column,)):  # These rows get stored, so their ids can be too.
        dataset, identity = dataset.distinct(column).select(ALL_COLUMNS, **identity), {_ID: _ID}
    buckets = dataset.select(column, **identity).map_batches(
        partial(_buckets, column, ngram, *bands_for(threshold)),
        types={"bucket": "int64", "id": "int64"},
    )
    shared = buckets.aggregate(by="bucket", least="min(id)", texts="count(*)").where("texts > 1")
    links = buckets.join(shared, on="bucket").where("id > least").select(key="id", value="least")
    forest = Step(shorten, merge, repeat=MAX_REPEATS, while_counter=_MERGES, must_converge=True)
    duplicates = links.step(forest).map_batches(_linked_ids, types={_ID: "int64"})
    kept = dataset.select(ALL_COLUMNS, **identity).join(duplicates, on=_ID, how="anti")
    return Dataset(Select((ALL_COLUMNS,), dropped=(_ID,)), kept)


def _buckets(
    column: str, ngram: int, bands: int, size: int, texts: pa.RecordBatch
) -> Iterator[dict[str, Ids]]:
    for rows in cut(texts, _TEXT_AT_ONCE):
        with_words, hashes = band_hashes(rows[column], ngram, bands, size)
        ids = rows[_ID].take(with_words).to_numpy()
        yield {"bucket": hashes.ravel().view(np.int64), "id": np.tile(ids, bands)}


@batch(size=_LINKS_AT_ONCE)
def shorten(links: pa.RecordBatch) -> dict[str, Ids]:
    """Links each id straight to the least one that these links connect it with.

    A link leads from a key to a smaller value. Once no key has two, they form a tree for each
    component, and the keys are all the ids but the roots.
    """
    ids, ends = np.unique(
        np.r_[links["key"].to_numpy(), links["value"].to_numpy()], return_inverse=True
    )
    ends, roots = ends.reshape(2, -1), np.arange(len(ids))
    while ends.size:
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(roots, above := roots[roots]):
            roots = above
        ends = roots[ends]
        ends = ends[:, ends[0] != ends[1]]
    is_linked = roots != np.arange(len(ids))
    return {"key": ids[is_linked], "value": ids[roots[is_linked]]}


@batch
def merge(links: pa.RecordBatch) -> dict[str, Ids]:
    """A key has at most one link from each of the mappers' batches, so its group is small."""
    keys, values = links["key"].to_numpy(), links["value"].to_numpy()
    counters[_MERGES] += int(np.sum((keys[1:] == keys[:-1]) & (values[1:] != values[:-1])))
    return shorten(links)


def _linked_ids(links: pa.RecordBatch) -> dict[str, pa.Array]:
    return {_ID: links["key"]}
