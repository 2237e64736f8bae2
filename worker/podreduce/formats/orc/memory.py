"""Works out, before anything is decoded, how a stripe can be read within a slot's memory.

Arrow decodes a number of rows at a time, whatever their size, and meanwhile holds a block of every
stream and each column's dictionary. Statistics tell the bytes of text in a stripe and a row group.
"""

from collections import defaultdict
from typing import NamedTuple

from podreduce.formats.orc.columns import OrcColumns
from podreduce.formats.orc.footer import Footer, Message, Stream, Stripe, signed
from podreduce.formats.scan import ReadOptions
from podreduce.model.quantity import MIB

MAX_BATCH_ROWS = 64 * 1024
ASSUMED_ROW_BYTES = 2 * MIB
"""In a row group that is too large for memory, whose statistics can't tell its largest rows."""
_VALUE_BYTES = 8
_ASSUMED_RATIO = 20
"""Of decoded to stored bytes, in a file with no statistics."""
_ROW_INDEX, _FIRST_INDEX_KIND = 6, 6


class Decoding(NamedTuple):
    batch_rows: int
    passes: list[list[str]]
    """The columns that fit in memory together."""
    spans: list[range]
    """The bytes that decoding reads."""


def plan_stripe(stored: OrcColumns, stripe: Stripe, size: int, options: ReadOptions) -> Decoding:
    """For batches of about `size` bytes."""
    footer, room = stored.footer, options.free_memory // 8
    (streams, entries), statistics = footer.streams(stripe), footer.statistics(stripe)
    by_column = defaultdict[int, list[Stream]](list)
    for stream in streams:
        by_column[stream.column].append(stream)
    decoded: dict[int, int] = {}
    passes, free = [list[str]()], options.free_memory // 3
    for column in stored.chosen.values():
        held = 0
        for number in column.numbers:
            sizes = [len(own.span) for own in by_column[number] if own.kind < _FIRST_INDEX_KIND]
            own = Message(statistics[number] if statistics else b"")
            decoded[number] = _decoded_bytes(own) if statistics else _ASSUMED_RATIO * sum(sizes)
            held += sum(footer.block_size + 2 * min(size, footer.block_size) for size in sizes)
            held += entries[number] * decoded[number] // max(own.get(1, 0), entries[number], 1)
        if held > free and passes[-1]:
            passes, free = [*passes, []], options.free_memory // 3
        passes[-1].append(column.stored_name)
        free -= held

    rows = min(size * len(stripe.rows) // (sum(decoded.values()) + 1), MAX_BATCH_ROWS)
    # Only what exceeds one small value a row can be bunched up in a few rows.
    uneven = {n: own - _VALUE_BYTES * len(stripe.rows) for n, own in decoded.items()}
    uneven = {number: own for number, own in uneven.items() if own > 0}
    if sum(uneven.values()) > room:
        share = room // len(uneven)
        densest = sum(
            min(own, _densest_group(footer, by_column[n]) or own) if own > share else own
            for n, own in uneven.items()
        )
        stride = stored.orc.row_index_stride or len(stripe.rows)
        rows = min(rows, stride if densest <= 2 * room else room // ASSUMED_ROW_BYTES)
    spans = [own.span for own in streams if own.column in decoded or not own.column]
    return Decoding(max(rows, 1), passes, _joined([*spans, stripe.span[-stripe.footer_size :]]))


def _densest_group(footer: Footer, streams: list[Stream]) -> int:
    indexes = (footer.read(own.span) for own in streams if own.kind == _ROW_INDEX)
    groups = (Message(entry).message(2) for index in indexes for entry in index.repeated(1))
    return max(map(_decoded_bytes, groups), default=0)


def _decoded_bytes(statistics: Message) -> int:
    lengths = statistics.message(4).get(3, 0) or statistics.message(8).get(1, 0)
    return int(signed(lengths) + _VALUE_BYTES * statistics.get(1, 0))


def _joined(spans: list[range]) -> list[range]:
    """Fetching a small gap takes less time than another request."""
    joined = spans[:1]
    for span in spans[1:]:
        if span.start - joined[-1].stop < MIB // 4:
            joined[-1] = range(joined[-1].start, span.stop)
        else:
            joined.append(span)
    return joined
