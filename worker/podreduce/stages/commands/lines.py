"""Between the lines that commands read and write, and batches of keys and values."""

import numpy as np
import pyarrow as pa

from podreduce.formats.fields import render_lines
from podreduce.formats.text.lines import count_lines, line_ends, normalise, split_lines, starts_of
from podreduce.model.errors import JobError, Reason
from podreduce.records.arrays import is_bytes
from podreduce.records.shape import KEY, VALUE, is_pairs, pairs
from podreduce.stages.blame import show
from podreduce.stages.commands.spans import Marks, Spans


def cut_lines(
    data: bytes, separator: str, key_fields: int = 1, *, bare_keys: bool = False
) -> pa.RecordBatch:
    """Each line's key is what precedes separator number `key_fields`, or else all of it.

    Its value is then empty, or with `bare_keys` null.
    """
    data = normalise(data)
    codes = np.frombuffer(data, np.uint8)
    ends = line_ends(data)
    starts = starts_of(ends)
    ends -= 1
    separators = Marks.of(separator.encode(), codes)
    key_ends = separators.nth(key_fields, starts, ends)
    values = Spans(codes, separators.after(key_ends, ends), ends)
    return pairs(
        Spans(codes, starts, key_ends).to_column(),
        values.to_column(key_ends < ends if bare_keys else None),
    )


def as_lines(batch: pa.RecordBatch, separator: str = "\t") -> bytes:
    return bytes(render_lines(batch, separator.encode()))


def as_whole_lines(batch: pa.RecordBatch, separator: str = "\t") -> bytes:
    """For records that didn't come from lines. One must not be taken for several."""
    lines = as_lines(batch, separator)
    if b"\r" in lines or count_lines(lines) != len(batch):
        rows = (as_lines(batch.slice(row, 1), separator)[:-1] for row in range(len(batch)))
        broken = next(row for row in rows if b"\r" in row or b"\n" in row)
        raise JobError(
            Reason.TASK_FAILED,
            f"{show(broken.decode(errors='replace'))} holds a line break, so a command would "
            "read it as several records. Escape it in a mapper",
        )
    return lines


def as_bytes(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A function's keys and values as they would be written. A tuple stays one key."""
    if not is_pairs(batch):
        return cut_lines(as_whole_lines(batch), "\t")
    return pairs(*(split_lines(as_whole_lines(batch.select([side]))) for side in (KEY, VALUE)))


def as_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A command's keys and values as strings, for Python code or a typed format."""
    try:
        columns = [
            each.cast(pa.string()) if is_bytes(each.type) else each for each in batch.columns
        ]
    except pa.ArrowInvalid:
        lines = as_lines(batch).splitlines()
        line = next((each for each in lines if each.decode(errors="ignore").encode() != each), b"")
        raise JobError(
            Reason.TASK_FAILED,
            f"a command wrote {show(line)}, which is not UTF-8. Only another command, or text "
            "output, can take that",
        ) from None
    return pairs(*columns)
