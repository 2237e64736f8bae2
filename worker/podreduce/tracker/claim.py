"""Keeps the job's claims on its output paths alive, for as long as a worker is."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from podreduce.model.errors import AttemptError
from podreduce.model.orders import Briefing
from podreduce.model.spec.output import OutputSpec
from podreduce.tasks.host import Worker

RENEW_SECONDS = 20

log = logging.getLogger(__name__)


@contextmanager
def keep_claim(worker: Worker, briefing: Callable[[], Briefing]) -> Iterator[None]:
    over = threading.Event()
    threading.Thread(target=_renew_until, args=(over, worker, briefing), daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _renew_until(over: threading.Event, worker: Worker, briefing: Callable[[], Briefing]) -> None:
    while not over.wait(RENEW_SECONDS):
        # Imported late, because most small jobs are over by now.
        from podreduce.tasks.storage import output_paths, staging_for

        for path in output_paths(worker, briefing()):
            try:
                staging_for(worker, OutputSpec(path=path)).renew()
            except (AttemptError, OSError) as error:
                log.warning("Could not renew the claim on %s: %s", path, error)
