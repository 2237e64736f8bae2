"""What the operating system's errors mean for a job."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from podreduce.model.errors import JobError, Reason, StorageError


@contextmanager
def errors_named(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError as error:
        message = f"{path}: {error.strerror}"
        if error.errno in (errno.ENOTEMPTY, errno.ENOTDIR):
            raise FileExistsError(message) from None
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise JobError(Reason.ACCESS_DENIED, message) from None
        raise StorageError(message) from None
