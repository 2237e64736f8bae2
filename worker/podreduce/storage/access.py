"""Who may use a file or a folder, in the POSIX model that disks and HDFS share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

READ, WRITE, ENTER = 4, 2, 1
OWNER, GROUP, MASK, OTHER = "user:", "group:", "mask:", "other:"
DEFAULT = "default:"
SETGID = 0o2000


@dataclass(frozen=True)
class Access:
    owner: str
    group: str
    entries: Mapping[str, int]
    """The whole ACL, such as `{"user:": 7, "user:bob": 5, "default:other:": 0, ...}`. A plain mode
    is an ACL of three entries."""
    special_bits: int = 0
    """Setgid and sticky, as in a mode."""

    @classmethod
    def from_mode(cls, owner: str, group: str, mode: int, acl: Mapping[str, int]) -> Self:
        """`acl` needs only what the mode doesn't show. With an ACL, its group digit is the mask."""
        middle = MASK if GROUP in acl else GROUP
        digits = {OWNER: mode >> 6 & 7, middle: mode >> 3 & 7, OTHER: mode & 7}
        return cls(owner, group, {**acl, **digits}, mode & 0o3000)

    @property
    def mode(self) -> int:
        middle = self.entries.get(MASK, self.entries[GROUP])
        return self.special_bits | self.entries[OWNER] << 6 | middle << 3 | self.entries[OTHER]

    @property
    def has_acl(self) -> bool:
        return self.entries.keys() != {OWNER, GROUP, OTHER}

    @property
    def own_entries(self) -> dict[str, int]:
        return {name: bits for name, bits in self.entries.items() if not name.startswith(DEFAULT)}

    @property
    def default_entries(self) -> dict[str, int]:
        """Without their prefix."""
        return {
            name.removeprefix(DEFAULT): bits
            for name, bits in self.entries.items()
            if name.startswith(DEFAULT)
        }

    def rights(self, entry: str) -> int:
        """What an entry really allows, given the mask."""
        mask = 7 if entry in (OWNER, OTHER) else self.entries.get(MASK, 7)
        return self.entries[entry] & mask

    def lets_everyone(self, rights: int) -> bool:
        """Whether everyone has those of `rights` that the owner has."""
        rights &= self.entries[OWNER]
        return all(self.rights(entry) & rights == rights for entry in self.own_entries)

    def is_as_open_as(self, other: "Access", right: int) -> bool:
        """Whether it is certain that whoever has `right` there, owners aside, has it here too."""
        allowed = [
            e for e in other.own_entries if e not in (OWNER, MASK) and other.rights(e) & right
        ]
        if not allowed or self.lets_everyone(right):
            return True
        is_alike = (self.group, self.own_entries.keys()) == (other.group, other.own_entries.keys())
        return is_alike and all(self.rights(entry) & right for entry in allowed)

    @property
    def does_group_matter(self) -> bool:
        """For a folder: whether its group has rights of its own, or is handed down."""
        is_handed_down = bool(self.special_bits & SETGID or self.default_entries)
        return is_handed_down or self.rights(GROUP) != self.rights(OTHER)

    def with_any_group(self, group: str) -> Self | None:
        """The same readers under another group, or None if the group decides who they are."""
        if (self.rights(GROUP) ^ self.rights(OTHER)) & READ:
            return None
        entries = {**self.entries, GROUP: self.entries[GROUP] & self.entries[OTHER]}
        return replace(self, group=group, entries=entries)

    def with_owner_named(self) -> Self:
        """With an ACL entry through which the owner can still read once someone else owns it."""
        mask = self.entries.get(MASK, self.entries[GROUP]) | self.entries[OWNER] & (READ | ENTER)
        # A wider mask must give nobody else more.
        effective = {entry: self.rights(entry) for entry in self.own_entries}
        named = {MASK: mask, OWNER + self.owner: self.entries[OWNER]}
        return replace(self, entries={**self.entries, **effective, **named})

    def inherited(self, owner: str, group: str, umask: int, *, is_folder: bool) -> "Access":
        """What a new entry in this folder gets."""
        most = 7 if is_folder else READ | WRITE
        if defaults := self.default_entries:
            limited = (OWNER, MASK if MASK in defaults else GROUP, OTHER)
            entries = defaults | {entry: defaults[entry] & most for entry in limited}
            if is_folder:
                entries |= {DEFAULT + entry: bits for entry, bits in defaults.items()}
        else:
            entries = dict(Access.from_mode("", "", most * 0o111 & ~umask, {}).entries)
        return Access(owner, group, entries, self.special_bits & SETGID if is_folder else 0)


def narrowest(accesses: Collection[Access]) -> Access | None:
    """What all of them allow, or None if they name different groups or users."""
    first, *rest = accesses
    for other in rest:
        if first.group != other.group:
            ours, theirs = first.with_any_group(first.group), other.with_any_group(first.group)
            if not (ours and theirs):
                return None
            first, other = ours, theirs
        if first.entries.keys() != other.entries.keys():
            return None
        common = {entry: bits & other.entries[entry] for entry, bits in first.entries.items()}
        first = replace(first, entries=common)
    return first


class Permissions(ABC):
    """Reads and changes access on one storage. A change that isn't allowed returns False."""

    @property
    @abstractmethod
    def umask(self) -> int: ...

    @abstractmethod
    def of(self, url: str) -> Access: ...

    @abstractmethod
    def of_files_in(self, folder: str) -> dict[str, Access]:
        """By name."""

    @abstractmethod
    def group_given_by(self, folder: Access) -> str:
        """The group of a new entry in such a folder."""

    @abstractmethod
    def set_owner(self, url: str, owner: str) -> bool: ...

    @abstractmethod
    def set_group(self, url: str, group: str) -> bool: ...

    @abstractmethod
    def set_rights(self, url: str, current: Access, wanted: Access) -> bool:
        """Sets the mode and both ACLs."""

    @abstractmethod
    def may_empty(self, folder: str) -> bool:
        """Whether this user can remove what the folder holds."""

    @abstractmethod
    def boundary_problem(self, staged: str, folder: str) -> str | None:
        """Why a folder in `staged` can't replace `folder` or one of its subfolders, if it can't.

        That is so for the root of an encryption zone, and for a mount point.
        """
