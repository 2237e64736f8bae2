"""A sort that orders rows by one word after another, looking only at the rows that still tie."""

import numpy as np

from podreduce.records.arrays import Flags, Rows, Words

Places = Rows | slice
"""Positions in the order, rising, that cover whole groups. A slice spares numpy a gather."""
EVERYWHERE = slice(None)


class Ordering:
    """A stable sort in progress: the rows' order so far, and the groups of rows that still tie."""

    def __init__(self, count: int) -> None:
        self.rows: Rows = np.arange(count)
        self.starts_group: Flags = np.zeros(count, bool)
        self.starts_group[:1] = True

    def tied(self, places: Places) -> Flags:
        """Which of the places are in a group with others."""
        alone = self.starts_group[places].copy()
        alone[:-1] &= alone[1:]
        return ~alone

    def refine(self, places: Places, words: Words) -> bool:
        """Sorts each group by its rows' words, and splits it. Says whether any group was split.

        numpy sorts plain integers with SIMD, many times faster than it finds a permutation. So
        each row becomes one integer: its group, as much of its word as fits, and its position.
        The bits that did not fit get another turn, among the rows that still tie.
        """
        starts_group = self.starts_group[places]
        if not np.any((words[1:] != words[:-1]) & ~starts_group[1:]):
            return False
        words = words - words.min()
        position_bits = (len(words) - 1).bit_length()
        group_bits = (int(np.count_nonzero(starts_group)) - 1).bit_length()
        left_out = max(0, group_bits + int(words.max()).bit_length() + position_bits - 64)

        packed = words >> np.uint64(left_out) if left_out else words
        packed <<= np.uint64(position_bits)
        packed |= np.arange(len(words), dtype=np.uint64)
        if group_bits:
            groups = np.cumsum(starts_group[1:], dtype=np.uint64)
            groups <<= np.uint64(64 - group_bits)
            packed[1:] |= groups
            del groups
        packed.sort()

        moves = (packed & np.uint64(2**position_bits - 1)).view(np.intp)
        packed >>= np.uint64(position_bits)
        np.not_equal(packed[1:], packed[:-1], out=starts_group[1:])
        del packed
        self.starts_group[places] = starts_group
        self.rows[places] = self.rows[places].take(moves)
        if left_out:
            tied = worth_keeping(self.tied(places))
            words = words.take(moves[tied])
            del moves
            words &= np.uint64(2**left_out - 1)
            self.refine(among(places, tied), words)
        return True


def worth_keeping(wanted: Flags) -> Places:
    """The wanted places, or all of them when picking them out would cost more than it saves."""
    if np.count_nonzero(wanted) > 0.75 * len(wanted):
        return EVERYWHERE
    return np.flatnonzero(wanted)


def among(places: Places, chosen: Places) -> Places:
    return chosen if isinstance(places, slice) else places[chosen]
