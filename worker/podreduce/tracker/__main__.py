"""A worker pod's command."""

import signal
import sys

from podreduce.tracker.forking import start_fork_server

if __name__ == "__main__":
    # A container's first process ignores SIGTERM by default, and would hold up its preemptor.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # The slots' imports run while this process does its own.
    start_fork_server()

    from podreduce.tracker.pod import main

    main()
