"""Owners, modes and POSIX ACLs on a disk. Users and groups go by their numbers."""

import errno
import os
import struct
from collections.abc import Callable, Mapping
from pathlib import Path

from podreduce.storage.access import DEFAULT, MASK, SETGID, Access, Permissions
from podreduce.storage.local.errors import errors_named

# Linux stores an ACL in an extended attribute: a version, and then entries ordered by tag.
_ACCESS_ACL, _DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
_VERSION = struct.pack("<I", 2)
_ENTRY = struct.Struct("<HHI")
_TAGS = {1: "user:", 2: "user:{}", 4: "group:", 8: "group:{}", 16: "mask:", 32: "other:"}
_NO_ID = 0xFFFFFFFF

# It can only be read by setting it, which would be unsafe while other threads make files.
_UMASK = os.umask(0o077)
os.umask(_UMASK)


class LocalPermissions(Permissions):
    @property
    def umask(self) -> int:
        return _UMASK

    def of(self, url: str) -> Access:
        with errors_named(url):
            found = Path(url).stat()
            defaults = {DEFAULT + name: bits for name, bits in _read_acl(url, _DEFAULT_ACL).items()}
            acl = _read_acl(url, _ACCESS_ACL) | defaults
        return Access.from_mode(str(found.st_uid), str(found.st_gid), found.st_mode, acl)

    def of_files_in(self, folder: str) -> dict[str, Access]:
        with errors_named(folder), os.scandir(folder) as entries:
            return {entry.name: self.of(entry.path) for entry in entries if entry.is_file()}

    def group_given_by(self, folder: Access) -> str:
        return folder.group if folder.special_bits & SETGID else str(os.getegid())

    def set_owner(self, url: str, owner: str) -> bool:
        return _is_allowed(url, lambda: os.chown(url, int(owner), -1))

    def set_group(self, url: str, group: str) -> bool:
        return _is_allowed(url, lambda: os.chown(url, -1, int(group)))

    def set_rights(self, url: str, current: Access, wanted: Access) -> bool:
        def change() -> None:
            for name, old, new in (
                (_ACCESS_ACL, _extended(current), _extended(wanted)),
                (_DEFAULT_ACL, current.default_entries, wanted.default_entries),
            ):
                if new != old:
                    _write_acl(url, name, new)
            Path(url).chmod(wanted.mode)

        # The kernel drops setgid without an error if the user isn't in the folder's group.
        return _is_allowed(url, change) and self.of(url).mode == wanted.mode

    def may_empty(self, folder: str) -> bool:
        return os.access(folder, os.R_OK | os.W_OK | os.X_OK, effective_ids=True)

    def boundary_problem(self, staged: str, folder: str) -> str | None:
        return f"{folder} is a mount point" if os.path.ismount(folder) else None


def _extended(access: Access) -> dict[str, int]:
    """The access ACL, or nothing if the mode says it all."""
    return access.own_entries if MASK in access.entries else {}


def _read_acl(path: str, attribute: str) -> dict[str, int]:
    if not hasattr(os, "getxattr"):
        return {}
    try:
        stored = os.getxattr(path, attribute).removeprefix(_VERSION)
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return {}
        raise
    acl = {_TAGS[tag].format(number): bits for tag, bits, number in _ENTRY.iter_unpack(stored)}
    # NFS makes up an access ACL of three entries for a file that has none.
    return acl if MASK in acl or attribute == _DEFAULT_ACL else {}


def _write_acl(path: str, attribute: str, acl: Mapping[str, int]) -> None:
    if not hasattr(os, "setxattr"):
        raise OSError(errno.ENOTSUP, "no POSIX ACLs")
    if not acl:
        os.removexattr(path, attribute)
        return
    tags = {pattern: tag for tag, pattern in _TAGS.items()}
    entries = []
    for name, bits in acl.items():
        kind, _, number = name.partition(":")
        tag = tags[f"{kind}:{{}}" if number else name]
        entries.append((tag, int(number or _NO_ID), bits))
    packed = (_ENTRY.pack(tag, bits, number) for tag, number, bits in sorted(entries))
    os.setxattr(path, attribute, _VERSION + b"".join(packed))


def _is_allowed(path: str, change: Callable[[], None]) -> bool:
    with errors_named(path):
        try:
            change()
        except OSError as error:
            # EINVAL is for an id that this container doesn't have.
            if error.errno in (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EINVAL):
                return False
            raise
    return True
