"""One worker's accepted attempts of one kind.

Totals and digests are kept as sums for each worker, not for each task. That keeps orders small,
and is enough because a worker's map outputs are lost all together, or cut back to an earlier
state of its ledger, which it had copied to staging.
"""

import zlib
from collections.abc import Iterable
from itertools import islice

from podreduce.model.attempts import Attempt, iterate_attempts, pack_attempts, unpack_attempts
from podreduce.model.orders import Accepted
from podreduce.model.reports import DIGEST_MODULUS
from podreduce.model.totals import Totals, add_totals

# Packing sorts the whole ledger, so new attempts are only appended until its text has doubled.
_MIN_REPACK_LENGTH = 128
_EMPTY = Accepted()


class Ledger:
    def __init__(self, written: Accepted = _EMPTY) -> None:
        self.written = written
        self.numbers = unpack_attempts(written.attempts)
        self._repack_at = 0

    def __bool__(self) -> bool:
        return bool(self.numbers)

    def add(self, attempt: Attempt, totals: Totals, digest: int) -> None:
        """Takes the sum of the totals so far and the attempt's, and the ledger's new digest."""
        self.numbers[attempt.task] = attempt.number
        packed = f"{self.written.attempts},{pack_attempts({attempt.task: attempt.number})}"
        if len(packed) > self._repack_at:
            packed = pack_attempts(self.numbers)
            self._repack_at = max(_MIN_REPACK_LENGTH, 2 * len(packed))
        self.written = Accepted(attempts=packed, totals=totals, digest=digest % DIGEST_MODULUS)

    def cut_back_to(self, earlier: Accepted) -> "Ledger":
        """`earlier` comes from the worker. If it isn't a part of this ledger, nothing is kept."""
        if earlier.attempts == self.written.attempts:
            return self
        try:
            named = list(islice(iterate_attempts(earlier.attempts), len(self.numbers)))
            is_part = len(named) < len(self.numbers) and set(named) <= self.numbers.items()
        except (ValueError, TypeError, RecursionError, zlib.error):
            is_part = False
        return Ledger(earlier if is_part and named else _EMPTY)


def merge_ledgers(ledgers: Iterable[Ledger]) -> Accepted:
    ledgers = list(ledgers)
    return Accepted.model_construct(
        attempts=pack_attempts({t: n for ledger in ledgers for t, n in ledger.numbers.items()}),
        totals=add_totals(ledger.written.totals for ledger in ledgers),
        digest=sum(ledger.written.digest for ledger in ledgers) % DIGEST_MODULUS,
    )
