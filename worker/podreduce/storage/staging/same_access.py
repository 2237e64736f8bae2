"""An overwrite or an append leaves the same people able to read the output, or is refused.

The new output is made in staging, so it inherits from the old one's parent. Before the swap, each
of its folders and files is given the access of what it replaces. One that replaces nothing gets
what it would have inherited in its final place.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from itertools import compress

from podreduce.model.errors import JobError, Reason
from podreduce.storage.access import ENTER, GROUP, READ, Access, narrowest
from podreduce.storage.globs import is_visible
from podreduce.storage.staging.layout import BAD_RECORDS, JOBS, Layout
from podreduce.storage.staging.output import is_part
from podreduce.storage.staging.swap import WHOLE
from podreduce.storage.urls import join, parent_of


class SameAccess:
    """Its paths are relative to the output, and to `new`, which holds the new files for now."""

    def __init__(self, layout: Layout, new: str, old: Iterable[str], *, is_whole: bool) -> None:
        """`old` are the old output's files. Unless `is_whole`, only some partitions go."""
        self._output, self._new, self._is_whole = layout.output, new, is_whole
        self._filesystem = layout.filesystem
        self._permissions = layout.filesystem.permissions
        self._old_folders = _folders_of(old)
        self._old_folder = cache(self._read_old_folder)
        self._old_files = cache(self._read_old_files)

    def check(self, staged_file: str) -> None:
        """Refuses before any work, as far as it is known by then what will be replaced."""
        self._refuse_boundaries([WHOLE])
        if self._is_whole:
            self._refuse_unreplaceable(self._old_folders)
            self._give_folder(WHOLE)
            if parts := self._old_parts(WHOLE):
                self._set(staged_file, self._permissions.of(staged_file), parts, "its parts")

    def give(self, incoming: Collection[str], new_files: Iterable[str]) -> None:
        """`incoming` are the paths that the swap moves in, each with all that is under it."""
        names_in: defaultdict[str, list[str]] = defaultdict(list)
        for folder, name in map(posixpath.split, new_files):
            names_in[folder].append(name)
        roots, each = set(incoming), self._filesystem.each
        folders = {above for folder in names_in for above in _ancestry(folder)}
        moved = sorted(folder for folder in folders if roots.intersection(_ancestry(folder)))
        replaced = list(compress(moved, each(self._old_folder, moved)))
        self._refuse_boundaries(roots.intersection(replaced))
        self._refuse_unreplaceable(self._old_folders if self._is_whole else replaced)
        each(lambda folder: self._give_files(folder, names_in[folder]), names_in)
        each(self._give_folder, moved)
        if BAD_RECORDS in moved and BAD_RECORDS not in replaced:
            self._close_bad_records(folders - {WHOLE, BAD_RECORDS, JOBS})

    def _refuse_boundaries(self, folders: Iterable[str]) -> None:
        def check(path: str) -> None:
            if problem := self._permissions.boundary_problem(self._new, join(self._output, path)):
                raise self._refusal(f"{problem}. Write to a folder inside that")

        self._filesystem.each(check, folders)

    def refuse_closed(self, folders: Iterable[str]) -> None:
        urls = [join(self._output, path) for path in sorted(folders)]
        for url, is_open in zip(
            urls, self._filesystem.each(self._permissions.may_empty, urls), strict=True
        ):
            if not is_open:
                raise self._refusal(f"the job's user may not change {url}")

    def _refuse_unreplaceable(self, folders: Collection[str]) -> None:
        self.refuse_closed(folders)

        def check(path: str) -> None:
            url = join(self._output, path)
            if path == WHOLE:
                return
            real_path = self._filesystem.real_path
            if real_path(url) != join(real_path(parent_of(url)), posixpath.basename(path)):
                raise self._refusal(f"{url} is a link, which the new folder would replace")
            is_merged = self._is_whole and path != BAD_RECORDS
            if is_merged and not self._folder(path).is_as_open_as(self._folder(WHOLE), ENTER):
                raise self._refusal(
                    f"{path} has permissions of its own, which a new output without that "
                    "folder can't keep. Use partitionBy, or remove the old output first"
                )

        self._filesystem.each(check, sorted(folders))

    def _give_folder(self, path: str) -> None:
        url = join(self._new, path)
        current = self._permissions.of(url)
        wanted = self._folder(path, current.owner)
        needs_group = bool(self._old_folder(path)) and wanted.does_group_matter
        self._set(url, current, wanted, path or "the folder", needs_group=needs_group)

    def _close_bad_records(self, partitions: set[str]) -> None:
        """They may come from any partition, so if one is stricter, only the owner gets them."""
        url = join(self._new, BAD_RECORDS)
        folder, file = self._permissions.of(url), self._inherited(BAD_RECORDS, "", is_folder=False)

        def is_stricter(path: str) -> bool:
            old, parts = self._old_folder(path), self._old_parts(path)
            return bool(old and not old.is_as_open_as(folder, ENTER)) or bool(
                parts and not parts.is_as_open_as(file, READ)
            )

        if any(self._filesystem.each(is_stricter, partitions)):
            self._set(url, folder, Access.from_mode(folder.owner, folder.group, 0o700, {}), url)

    def _give_files(self, folder: str, names: list[str]) -> None:
        current = self._permissions.of_files_in(join(self._new, folder))
        old = self._old_files(folder)
        if folder in (BAD_RECORDS, JOBS):  # They reveal input data, so are as private as parts.
            usual = self._common(folder, list(old.values())) or self._old_parts(WHOLE)
        else:
            usual = self._old_parts(folder)

        def give_file(name: str) -> None:
            path = posixpath.join(folder, name)
            wanted = (None if is_part(name) else old.get(name)) or usual
            wanted = wanted or self._inherited(folder, current[name].owner, is_folder=False)
            self._set(join(self._new, path), current[name], wanted, path)

        self._filesystem.each(give_file, names)

    def _read_old_folder(self, path: str) -> Access | None:
        url = join(self._output, path)
        return self._permissions.of(url) if self._filesystem.status(url) else None

    def _read_old_files(self, folder: str) -> dict[str, Access]:
        is_there = folder != JOBS and self._old_folder(folder)  # Other appends rename files there.
        return self._permissions.of_files_in(join(self._output, folder)) if is_there else {}

    def _old_parts(self, folder: str) -> Access | None:
        """Any row may end up in any part, so new parts get only the rights common to the old."""
        folders = sorted(self._old_folders) if self._is_whole else [folder]
        listings = self._filesystem.each(self._old_files, folders)
        parts = [access for files in listings for name, access in files.items() if is_visible(name)]
        return self._common(folder, parts)

    def _common(self, folder: str, accesses: list[Access]) -> Access | None:
        common = narrowest(accesses) if accesses else None
        if accesses and not common:
            raise self._refusal(
                f"the files in {join(self._output, folder)} differ in their group or their ACL, so "
                "it is unclear who may read the new ones. Give them all the same"
            )
        return common

    def _folder(self, path: str, owner: str = "") -> Access:
        """As it will be after the swap. `owner` is for one that is new."""
        if old := self._old_folder(path):
            return old
        if path == WHOLE:
            raise FileNotFoundError(self._output)
        return self._inherited(posixpath.dirname(path), owner, is_folder=True)

    def _inherited(self, folder: str, owner: str, *, is_folder: bool) -> Access:
        parent = self._folder(folder, owner)
        group = self._permissions.group_given_by(parent)
        return parent.inherited(owner, group, self._permissions.umask, is_folder=is_folder)

    def _set(
        self, url: str, current: Access, wanted: Access, what: str, *, needs_group: bool = False
    ) -> None:
        """Unless `needs_group`, the group may change where that changes nobody's right to read."""
        permissions = self._permissions
        if wanted.group != current.group and not permissions.set_group(url, wanted.group):
            regrouped = None if needs_group else wanted.with_any_group(current.group)
            if not regrouped:
                raise self._refusal(
                    f"the job's user may not give {what} the group {wanted.group}. Add the user "
                    "to that group, or give the group to the output's parent folder too"
                )
            wanted = regrouped
        choices = [wanted]
        is_owner_kept = wanted.owner == current.owner or permissions.set_owner(url, wanted.owner)
        if not (is_owner_kept or wanted.lets_everyone(READ | ENTER)):
            # Without ACLs, a folder that a team shares is left to the team's group.
            choices = [
                wanted.with_owner_named(),
                *([wanted] if wanted.rights(GROUP) & READ else []),
            ]
        for choice in choices:
            is_so = replace(choice, owner=current.owner, group=current.group) == current
            if is_so or permissions.set_rights(url, current, choice):
                return
        raise self._refusal(
            f"the job's user can't give {what} the same owner, mode and ACL. Run the job as the "
            "owner and as a member of the group, or remove the old output first"
        )

    def _refusal(self, problem: str) -> JobError:
        return JobError(Reason.ACCESS_DENIED, f"output {self._output} can't be changed: {problem}")


def _ancestry(folder: str) -> list[str]:
    """The output itself, and each folder down to this one."""
    names = folder.split("/") if folder else []
    return ["/".join(names[:depth]) for depth in range(len(names) + 1)]


def _folders_of(files: Iterable[str]) -> set[str]:
    parents = set(map(posixpath.dirname, files))
    return {WHOLE, *(above for folder in parents for above in _ancestry(folder))}
