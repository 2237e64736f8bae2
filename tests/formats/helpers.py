"""Reads and writes through the formats' real entry points, with no job around them."""

import math
from pathlib import Path

from podreduce.formats.faults import fail_job
from podreduce.formats.scan import ReadOptions
from podreduce.inputs.files import FileSource
from podreduce.inputs.source import plan_splits
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.output import OutputSpec
from podreduce.outputs.folder import FolderSink
from podreduce.outputs.sink import Resources
from podreduce.records.shape import ROWS, pairs
from podreduce.records.types.lossless import from_python
from podreduce.storage import Storage


def job(path, split_size=None, max_record_size="64Mi", **options):
    return JobSpec.model_validate(
        {
            "inputs": [{"path": str(path), **options}],
            "output": {"path": "/unused"},
            "splitSize": split_size,
            "maxRecordSize": max_record_size,
        }
    )


def source_of(spec, storage=None):
    return FileSource(spec.inputs[0], 0, storage or Storage(), spec.max_record_size)


def chunks(path, *, chunk_bytes=2**20, reject=fail_job, storage=None, reading=(), **options):
    """`reading` has further fields of ReadOptions, and `options` are those of the input."""
    spec = job(path, **options)
    source = source_of(spec, storage)
    shape, how = (
        source.shape(),
        ReadOptions(chunk_bytes=chunk_bytes, reject=reject, **dict(reading)),
    )
    for split in plan_splits([source], spec.split_size, slots=2, job_slots=2):
        yield from source.read(split, shape, how)


def records(path, **options):
    found = []
    for chunk in chunks(path, **options):
        assert len(chunk) == len(chunk.values()) > 0
        found += zip(chunk.keys(), chunk.values(), strict=True)
    return found


def values(path, **options):
    return [value for _, value in records(path, **options)]


def batch_of(records):
    keys, values = zip(*records, strict=True)
    return pairs(from_python(keys), from_python(values))


class PlainFolder:
    """Stands for an attempt's staging folder."""

    full_part = math.inf

    def __init__(self, root: Path):
        self.root = root

    def create(self, path):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        return Storage().filesystem("/").create(str(target))


def write(root, *tasks, memory=2**26, shape=ROWS, **options):
    """Each task is a list of batches. Gives the finished output's files by their paths."""
    spec, storage = OutputSpec.model_validate({"path": str(root), **options}), Storage()
    lent = Resources(storage=storage, scratch=root.parent, memory=4 * memory)
    sink = FolderSink(spec, lent)
    root.mkdir()
    for index, batches in enumerate(tasks):
        sink.write(PlainFolder(root), index, batches, shape)
    replacements = root.with_name(f"{root.name}-finished")
    sink.finish(shape, storage.filesystem("/").tree(str(root)), PlainFolder(replacements))
    for path, file in _files(replacements).items():
        file.replace(root / path)
    return _files(root)


def _files(root):
    return {str(file.relative_to(root)): file for file in sorted(root.rglob("*")) if file.is_file()}
