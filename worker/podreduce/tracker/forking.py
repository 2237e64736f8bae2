"""Starts the fork server that slots come from, and asks it for slots.

This module imports little, so that a caller can start the server before doing anything else. That
caller may be a user's script or notebook, which is why this isn't multiprocessing's fork server:
there is only one of those, and it runs the script again in each child.
"""

import atexit
import os
import socket
import subprocess
import sys
import threading

FORK, IMPORT_PIPELINES = b"f", b"p"

# The caller's folders come last, so that a user's csv.py doesn't hide Python's.
_SERVER = (
    "import gc, sys; gc.disable(); sys.path += sys.argv[2:];"
    "from podreduce.tracker.fork_server import serve; serve(int(sys.argv[1]))"
)
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""They spare a shuffle most of its page faults. glibc reads this only at start-up."""
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
"""Idle threads would only slow the imports. Each slot sets its own number later."""

_lock = threading.RLock()
_servers: dict[tuple[int, ...], tuple[subprocess.Popen[bytes], socket.socket]] = {}
"""By process, user and umask. Slots inherit the last two, and a script may change them."""


def slot_environment() -> dict[str, str]:
    # A partitioner that calls hash() must agree with itself in every pod.
    return {**os.environ, "PYTHONHASHSEED": "0"}


def start_fork_server() -> socket.socket:
    """Does nothing if it is running. Returns the socket that takes its requests."""
    with _lock:
        os.umask(umask := os.umask(0o077))
        caller = os.getpid(), os.geteuid(), os.getegid(), umask
        server, requests = _servers.get(caller, (None, None))
        if server and requests and server.poll() is None:
            return requests
        requests, far_end = socket.socketpair()
        python = [sys.executable, *subprocess._args_from_interpreter_flags()]  # type: ignore[attr-defined]
        with far_end:
            server = subprocess.Popen(
                [*python, "-P", "-c", _SERVER, str(far_end.fileno()), *map(str, sys.path)],
                env=_HUGE_PAGES | slot_environment() | _ONE_BLAS_THREAD,
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                process_group=0,  # Spares it a terminal's Ctrl-C.
            )
        atexit.register(server.kill)  # It may still be importing, with the caller's output open.
        _servers[caller] = server, requests
        return requests


def expect_pipeline() -> None:
    """Has the server also import what pipelines need, while the caller builds one."""
    start_fork_server().send(IMPORT_PIPELINES)


def fork_slot(pipe: int, log: int, status: int) -> None:
    """`pipe` first gets the slot's process ID, or else an OSError. `status` gets its exit code."""
    socket.send_fds(start_fork_server(), [FORK], [pipe, log, status])
