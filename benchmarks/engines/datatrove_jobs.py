"""datatrove, with a task for each core, and MinHash with our 14 bands of 8 hashes."""

from collections import Counter
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter

from . import CORES, is_prose, is_varied_prose


def start():
    return None


def python_filter(_, output, source):
    prose = LambdaFilter(lambda document: is_varied_prose(document.text))
    _run(output, [_reader(source), prose, JsonlWriter(output)])


def near_dedup(_, output, source):
    copies = _find_copies(output, [_reader(source)])
    _run(output, [_reader(source), copies, ParquetWriter(output)])


def corpus(_, output, source):
    """MinHash removes the exact copies too. datatrove has no shuffle across tasks, so skips it."""

    def prose(rejects=None):
        return LambdaFilter(lambda document: is_prose(document.text), rejects)

    def count_languages(documents, rank, _tasks):
        counts = Counter()
        for document in documents:
            counts[document.metadata["language"], "documents"] += 1
            counts[document.metadata["language"], "characters"] += len(document.text)
        Path(f"{output}/languages-{rank}").write_text(str(counts))

    copies = _find_copies(output, [_reader(source), prose(JsonlWriter(f"{output}/rejects"))])
    shards = ParquetWriter(f"{output}/shards")
    _run(output, [_reader(source), prose(), copies, shards, count_languages])


def _find_copies(output, reading):
    """Runs MinHash's first three stages, and returns the step that drops what they found."""
    from datatrove.pipeline import dedup
    from datatrove.utils.text import TextNormConfig
    from datatrove.utils.word_tokenizers import WordTokenizer

    class Split(WordTokenizer):
        """Much faster than the default, which is spaCy's."""

        word_tokenize = staticmethod(str.split)
        sent_tokenize = span_tokenize = None

    # Like us, it then ignores only case and punctuation.
    plain = TextNormConfig(norm_numbers=False, norm_unicode_diacritics=False, norm_whitespace=False)
    config = dedup.MinhashConfig(norm_config=plain)
    signatures, pairs, copies = (f"{output}-{name}" for name in ("signatures", "pairs", "copies"))
    _run(output, [*reading, dedup.MinhashDedupSignature(signatures, config, Split())])
    buckets = dedup.MinhashDedupBuckets(signatures, pairs, config=config, lines_to_buffer=1000)
    _run(output, [buckets], config.num_buckets)
    _run(output, [dedup.MinhashDedupCluster(pairs, copies, config, lines_to_buffer=1000)], 1)
    return dedup.MinhashDedupFilter(copies, lines_to_buffer=1000)


def _reader(source):
    return JsonlReader(source, id_key="url", add_file_path=False)


def _run(output, steps, tasks=CORES):
    logs = f"{output}-logs-{steps[-1].__class__.__name__}"
    LocalPipelineExecutor(steps, tasks, min(tasks, CORES), logs, start_method="fork").run()
