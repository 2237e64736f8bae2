"""The fork server: imports the heavy libraries once, and forks a slot for each request."""

import gc
import os
import signal
import socket
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from podreduce.tracker import slot_process
from podreduce.tracker.forking import FORK, IMPORT_PIPELINES

_FOR_PIPELINES = ("podreduce.pipeline.dataset", "podreduce.formats.parquet.reader", "duckdb")


def serve(descriptor: int) -> NoReturn:
    """Until the process that started it ends."""
    requests, (woken, waker) = socket.socket(fileno=descriptor), socket.socketpair()
    statuses: dict[int, Connection] = {}
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if woken in wait([requests, woken]):
            woken.recv(4096)
            _report_ended(statuses)
            continue
        request, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if request == IMPORT_PIPELINES:
            for name in _FOR_PIPELINES:
                import_module(name)
        elif request == FORK:
            ends: list[Connection] = list(map(Connection, descriptors))
            pipe, log, status = ends
            gc.freeze()  # What the collector never visits, the slots go on sharing.
            with pipe, log, suppress(BrokenPipeError):
                try:
                    pid = os.fork()
                except OSError as error:
                    pipe.send(error)
                    continue
                if not pid:
                    _become_slot(pipe, log, [status, requests, woken, waker, *statuses.values()])
                statuses[pid] = status
        else:
            os._exit(0)


def _report_ended(statuses: dict[int, Connection]) -> None:
    for slot in list(statuses):
        has_ended, ending = os.waitpid(slot, os.WNOHANG)
        if has_ended:
            with statuses.pop(slot) as status, suppress(BrokenPipeError):
                status.send(os.waitstatus_to_exitcode(ending))


def _become_slot(pipe: Connection, log: Connection, servers: list[Any]) -> None:
    try:
        os.setsid()  # So that it can be killed together with its children.
        pipe.send(os.getpid())
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for own in servers:
            own.close()
        gc.enable()
        slot_process.serve(pipe, log)
    except (EOFError, BrokenPipeError):
        pass  # The tracker ended before it said what the slot is for.
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
