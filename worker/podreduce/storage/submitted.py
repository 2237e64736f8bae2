"""The folder in which `podreduce submit` leaves one job's large files, until that job ends."""

import logging
import re
import secrets
from collections.abc import Iterable

from podreduce.model.errors import AttemptError
from podreduce.model.pod import SUBMITTED_FOLDER
from podreduce.model.spec.shipping import FileSpec
from podreduce.storage.router import Storage
from podreduce.storage.urls import join

_ENTRY = re.compile(rf"(.*/{SUBMITTED_FOLDER}[0-9a-f]{{16}})/[0-9]+")

log = logging.getLogger(__name__)


def new_folder(parent: str) -> str:
    """Never the same twice: a deleted job may still be removing its own as its successor starts."""
    return join(parent, f"{SUBMITTED_FOLDER}{secrets.token_hex(8)}")


def owner_marker(folder: str, job_uid: str) -> str:
    """Any spec can name the folder, as a copy of the job's manifest does. Only one job owns it."""
    return join(folder, f"owner-{job_uid}")


def remove_submitted(storage: Storage, files: Iterable[FileSpec], job_uid: str) -> None:
    """A folder that can't be removed is no reason to fail its job."""
    for folder in {entry[1] for file in files if (entry := _ENTRY.fullmatch(file.path or ""))}:
        try:
            filesystem = storage.filesystem(folder)
            if filesystem.status(owner_marker(folder, job_uid)):
                filesystem.delete(folder)
        except (AttemptError, OSError) as error:
            log.warning("Could not remove the job's files from %s: %s", folder, error)
