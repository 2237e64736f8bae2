"""Owners, modes, ACLs and encryption zones in HDFS."""

import secrets
from collections.abc import Callable, Iterable
from typing import Any

from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.storage.access import Access, Permissions
from podreduce.storage.urls import join, parse
from podreduce.storage.webhdfs.client import Client
from podreduce.storage.webhdfs.listing import list_statuses
from podreduce.storage.webhdfs.wire import UnsupportedError

Each = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

_RIGHTS = ("---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx")


class HdfsPermissions(Permissions):
    def __init__(self, client: Client, each: Each) -> None:
        """`each` makes several calls at a time."""
        self._client = client
        self._each = each

    @property
    def umask(self) -> int:
        return self._client.namenode.configuration.umask

    def of(self, url: str) -> Access:
        return self._access(url, self._client.status(url))

    def of_files_in(self, folder: str) -> dict[str, Access]:
        statuses = list_statuses(self._client, folder)
        files = {each["pathSuffix"]: each for each in statuses if each["type"] == "FILE"}
        accesses = self._each(lambda name: self._access(join(folder, name), files[name]), files)
        return dict(zip(files, accesses, strict=True))

    def _access(self, url: str, status: Any) -> Access:
        acl = {}
        if status.get("aclBit"):
            for entry in self._client.call("GET", url, op="GETACLSTATUS")["AclStatus"]["entries"]:
                name, _, rights = entry.rpartition(":")
                acl[name] = _RIGHTS.index(rights)
        return Access.from_mode(status["owner"], status["group"], int(status["permission"], 8), acl)

    def group_given_by(self, folder: Access) -> str:
        return folder.group

    def set_owner(self, url: str, owner: str) -> bool:
        return self._is_allowed("PUT", url, op="SETOWNER", owner=owner)

    def set_group(self, url: str, group: str) -> bool:
        return self._is_allowed("PUT", url, op="SETOWNER", group=group)

    def set_rights(self, url: str, current: Access, wanted: Access) -> bool:
        # SETACL would keep a default ACL that it doesn't replace.
        if current.has_acl and not self._is_allowed("PUT", url, op="REMOVEACL"):
            return False
        if not self._is_allowed("PUT", url, op="SETPERMISSION", permission=f"{wanted.mode:o}"):
            return False
        acl = ",".join(f"{name}:{_RIGHTS[bits]}" for name, bits in wanted.entries.items())
        return not wanted.has_acl or self._is_allowed("PUT", url, op="SETACL", aclspec=acl)

    def may_empty(self, folder: str) -> bool:
        return self._is_allowed("GET", folder, op="CHECKACCESS", fsaction="rwx")

    def _is_allowed(self, method: str, url: str, **parameters: object) -> bool:
        try:
            self._client.call(method, url, **parameters)
        except JobError as error:
            if error.reason is Reason.ACCESS_DENIED or isinstance(error, UnsupportedError):
                return False
            raise
        return True

    def boundary_problem(self, staged: str, folder: str) -> str | None:
        encrypted, level = [], [folder]
        while level:
            listings = self._each(lambda url: list_statuses(self._client, url), level)
            folders = {
                join(url, status["pathSuffix"]): status
                for url, statuses in zip(level, listings, strict=True)
                for status in statuses
                if status["type"] == "DIRECTORY"
            }
            encrypted += [url for url, status in folders.items() if status.get("encBit")]
            level = list(folders)
        problems = self._each(lambda url: self._try_moving(staged, url), [folder, *encrypted])
        return next(filter(None, problems), None)

    def _try_moving(self, staged: str, folder: str) -> str | None:
        """No call names a folder's zone on every release. But a rename is checked for zones before
        its target is looked up, so one to a missing folder tells, and changes nothing."""
        nowhere = parse(join(folder, f".podreduce-{secrets.token_hex(8)}/probe")).path
        try:
            self._is_allowed("PUT", staged, op="RENAME", destination=nowhere, renameoptions="NONE")
        except FileNotFoundError:
            return None
        except StorageError as error:
            if "encryption zone" in str(error):
                return f"{folder} is the root of an encryption zone"
            if "not allowed" in str(error):
                return f"{folder} is a mount point"
            raise
        return None  # The job has no right to write there, so it can't replace that folder.
