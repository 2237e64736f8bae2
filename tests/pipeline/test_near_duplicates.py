import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import podreduce
from benchmarks.near_dedup import planted_corpus
from podreduce.pipeline.minhash import band_hashes
from podreduce.pipeline.near_duplicates import merge, shorten
from podreduce.testing import collect


def deduplicated(table, **fields):
    pq.write_table(table, "texts.parquet", row_group_size=100)
    return collect(podreduce.near_dedup(podreduce.read("texts.parquet")), **fields)


def test_planted_duplicates_go_and_nothing_else_does():
    corpus = planted_corpus(400)
    kept = deduplicated(corpus, split_size=200_000)
    assert kept.schema == corpus.schema
    left, copies = np.bincount(kept["group"], minlength=400), corpus.drop_null()
    similarity, found = copies["similarity"].to_numpy(), left[copies["group"]] == 1
    assert left.min() == 1
    assert found[similarity > 0.85].mean() > 0.97
    assert found[similarity < 0.5].mean() < 0.1


def test_a_chain_of_similar_texts_is_one_group_though_its_ends_share_nothing():
    chain = [" ".join(f"w{n}" for n in range(start, start + 200)) for start in range(0, 600, 2)]
    kept = deduplicated(pa.table({"text": [*chain, "", "!", "?", None, "short", "short"]}))
    assert sorted(len(text or "") > 5 for text in kept["text"].to_pylist()) == [False] * 5 + [True]


def test_no_duplicates_at_all():
    assert len(deduplicated(pa.table({"text": ["one", "two"]}))) == 2


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("Élan, vital — “IS” here", "élan vital is here!", True),
        ("天地玄黄、宇宙洪荒", "天 地玄黄、宇宙 洪荒", True),
        ("internationalisation a", "internationalization a", False),
        ("ab c", "a bc", False),
    ],
)
def test_words_ignore_case_punctuation_and_neighbouring_rows(one, other, alike):
    rows, hashes = band_hashes(pa.array(["x", one, None, "z", other, "y"])[1:], 5, 1, 112)
    assert rows.tolist() == [0, 2, 3, 4]
    assert (hashes[0, 0] == hashes[0, 2]) == alike


@pytest.mark.parametrize("seed", range(2))
def test_components_are_found_from_small_batches_in_few_runs(seed):
    """As the step runs, but on paths that are much longer than a batch."""
    chance = random.Random(seed)
    paths = [chance.sample(range(start, 3000, 3), 1000) for start in range(3)]
    links = [(max(pair), min(pair)) for path in paths for pair in pairwise(path)]
    for _ in range(40):
        chance.shuffle(links)
        podreduce.counters.clear()
        mapped = [link for n in range(0, len(links), 200) for link in run(shorten, links[n:][:200])]
        parts = [sorted(link for link in mapped if link[0] % 17 == n) for n in range(17)]
        links = [link for part in parts for link in run(merge, part)]
        if not any(podreduce.counters.values()):
            break
    assert not any(podreduce.counters.values())
    assert sorted(key for key, _ in links) == list(range(3, 3000))


def run(function, links):
    result = function(pa.record_batch(list(zip(*links, strict=True)), ["key", "value"]))
    return list(zip(result["key"].tolist(), result["value"].tolist(), strict=True))
