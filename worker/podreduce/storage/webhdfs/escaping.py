"""Paths with `%` or `+`, for servers that decode a request's path twice (HDFS-14423).

Hadoop 3.1.1 and some releases near it would read or write `a b` when asked for `a+b`. So before a
server first gets such a path, it is asked for a missing file, and its answer shows what it made of
the name.
"""

import re
from collections.abc import Callable

from podreduce.model.errors import JobError, Reason

_PROBE = "podreduce-probe-%41+"
_PROBE_DECODED_AGAIN = "podreduce-probe-A "

_decodes_twice: dict[str, bool] = {}


def escaped(server: str, path: str, look_up: Callable[[str], object]) -> str:
    """What to ask `server` for, to get `path`. `look_up` requests a path from it as it is."""
    affected = re.search("[^/]*[%+]", path)
    if not affected:
        return path
    if server not in _decodes_twice:
        # In the same folder, since the job may have no rights elsewhere.
        _decodes_twice[server] = _probe(server, path[: affected.start()], path, look_up)
    return path.replace("%", "%25").replace("+", "%2B") if _decodes_twice[server] else path


def _probe(server: str, folder: str, path: str, look_up: Callable[[str], object]) -> bool:
    try:
        look_up(f"{folder}.{_PROBE}x")
    except FileNotFoundError as error:
        if _PROBE in str(error) or _PROBE_DECODED_AGAIN in str(error):
            return _PROBE not in str(error)
    raise JobError(
        Reason.INVALID_JOB,
        f"{path} can't be reached safely: {server} may decode its % or + wrongly",
    )
