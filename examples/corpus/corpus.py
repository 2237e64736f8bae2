"""Cleans a corpus of gzip JSON Lines, whose objects have `text` and `language`.

podreduce run corpus.py -p input=crawl -p output=clean
"""

import podreduce

source = podreduce.params.get("input", "crawl")
target = podreduce.params.get("output", "clean")


def is_prose(document):
    words = (document["text"] or "").split()
    return len(words) >= 20 and sum(map(str.isalpha, words)) >= 0.6 * len(words)


documents = podreduce.read(source, "jsonl", types={"text": "string", "language": "string"})
rejects = documents.filter(lambda document: not is_prose(document))
distinct = documents.filter(is_prose).distinct("text").named("exact-dedup")
kept = podreduce.near_dedup(distinct, "text").named("near-dedup")
languages = kept.aggregate(by="language", documents="count(*)", characters="sum(length(text))")

job = podreduce.Job(
    rejects.write(f"{target}/rejects", format="jsonl", compression="gzip"),
    languages.sort("documents desc").write(f"{target}/languages", format="csv"),
    kept.shuffle(seed=1).write(f"{target}/shards", format="parquet", file_size="256Mi"),
    name="corpus",
    resumable=True,
)

if __name__ == "__main__":
    job.run()
