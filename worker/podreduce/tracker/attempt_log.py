"""What an attempt prints. On a cluster it is staged, so that it outlives the pod."""

import logging
import threading
from collections import Counter

from podreduce.model.attempts import Attempt
from podreduce.model.errors import AttemptError
from podreduce.model.orders import Briefing
from podreduce.model.quantity import KIB
from podreduce.model.spec.output import OutputSpec
from podreduce.tasks.host import Worker

END_BYTES = 16 * KIB
"""Of a long log, this much is kept of its start and of its end."""
LOGS_PER_ROUND = 50
"""For each worker. As many again are kept of attempts that failed."""

log = logging.getLogger(__name__)
_staged: Counter[tuple[int, bool]] = Counter()
_counting = threading.Lock()


class PrintedText:
    def __init__(self) -> None:
        self._head = self._tail = b""
        self._size = 0

    def add(self, text: bytes) -> None:
        room = END_BYTES - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-END_BYTES:]
        self._size += len(text)

    def __bytes__(self) -> bytes:
        left_out = self._size - len(self._head) - len(self._tail)
        gap = f"\n... {left_out:,} bytes left out ...\n".encode() if left_out else b""
        return self._head + gap + self._tail


def stage_log(
    worker: Worker, attempt: Attempt, briefing: Briefing, text: bytes, *, has_failed: bool
) -> None:
    """A log that can't be written fails nothing."""
    # Imported late, so that the tracker of a job that prints nothing stays small.
    from podreduce.storage.staging import logs
    from podreduce.tasks.storage import output_paths, staging_for

    with _counting:
        _staged[attempt.round, has_failed] += 1
        if _staged[attempt.round, has_failed] > LOGS_PER_ROUND:
            return
    try:
        for path in output_paths(worker, briefing)[:1]:
            layout = staging_for(worker, OutputSpec(path=path)).layout
            logs.stage(layout, attempt, text, has_failed=has_failed)
    except (AttemptError, OSError) as error:
        log.warning("Could not save the log of %s: %s", attempt, error)
