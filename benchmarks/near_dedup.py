"""Recall, precision and speed of `podreduce.near_dedup`, on a corpus with planted duplicates."""

import time

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import podreduce
from benchmarks.machine import scratch_folder
from podreduce.pipeline.minhash import band_hashes, bands_for

WORDS = 300
VOCABULARY = 50_000


def planted_corpus(originals: int, seed: int = 0) -> pa.Table:
    """Every other original has a copy with 1 to 30 words replaced. `group` is the original."""
    random = np.random.default_rng(seed)
    letters = random.integers(97, 123, (VOCABULARY, 9), np.uint8).view("S9").ravel()
    vocabulary = np.array([word[: 2 + n % 8].decode() for n, word in enumerate(letters)], object)
    rows = []
    for group in range(originals):
        words = vocabulary[random.zipf(1.2, WORDS) % VOCABULARY]
        rows.append({"group": group, "text": " ".join(words), "similarity": None})
        if group % 2:
            copy, places = words.copy(), random.integers(0, WORDS, 1 + random.geometric(0.12) % 30)
            copy[places] = random.choice(vocabulary, len(places))
            ours, theirs = shingles(words), shingles(copy)
            similarity = len(ours & theirs) / len(ours | theirs)
            rows.append({"group": group, "text": " ".join(copy), "similarity": similarity})
    return pa.Table.from_pylist(rows).take(random.permutation(len(rows)))


def shingles(words) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(5)), strict=False))


@click.command()
@click.option("--originals", default=40_000, show_default=True)
def main(originals):
    """Print how many planted pairs were found, by their exact Jaccard similarity."""
    corpus = planted_corpus(originals)
    with scratch_folder() as scratch:
        pq.write_table(corpus, scratch / "corpus.parquet", row_group_size=5000)
        started = time.perf_counter()
        kept = podreduce.near_dedup(podreduce.read(scratch / "corpus.parquet"))
        left = np.bincount(kept.select("group").collect()[0].to_numpy(), minlength=originals)
        seconds = time.perf_counter() - started
    copies = corpus.drop_null()
    similarity, found = copies["similarity"].to_numpy(), left[copies["group"].to_numpy()] < 2
    print("| Similarity | Pairs | Found |", "|---|---|---|", sep="\n")
    for low, high in ((0.9, 1.01), (0.8, 0.9), (0.7, 0.8), (0.6, 0.7), (0.5, 0.6), (0, 0.5)):
        own = found[(low <= similarity) & (similarity < high)]
        print(f"| {low} to {min(high, 1)} | {len(own)} | {own.mean():.1%} |")
    wrong = np.count_nonzero(left == 0)
    print(f"Recall at 0.8 and above: {found[similarity >= 0.8].mean():.1%}")
    print(f"Removed: {found.sum() + wrong}, of which {wrong} had no planted duplicate")
    print(f"Precision at 0.7 and above: {(similarity[found] >= 0.7).mean():.1%}")
    megabytes, started = corpus["text"].nbytes / 1e6, time.process_time()
    for batch in corpus.to_batches(500):
        band_hashes(batch["text"], 5, *bands_for(0.7))
    rate = megabytes / (time.process_time() - started)
    print(f"{megabytes:.0f} MB of text in {seconds:.1f} s; MinHash alone: {rate:.0f} MB/s a core")


if __name__ == "__main__":
    main()
