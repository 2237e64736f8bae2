"""One job's staging, from its claim on the output to the commit."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from podreduce.model.attempts import Attempt
from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.orders import RoundResult
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.object_store import ObjectStore
from podreduce.storage.router import Storage
from podreduce.storage.staging import accepted, claims, output
from podreduce.storage.staging.attempt_folder import AttemptFolder, StagedWriter
from podreduce.storage.staging.by_copy import CopyPublisher
from podreduce.storage.staging.by_rename import RenamePublisher
from podreduce.storage.staging.layout import Layout, job_of, run_name
from podreduce.storage.staging.manifest import Manifest, by_path, verified
from podreduce.storage.staging.publisher import Commit, Finish, Publisher
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join, parent_of, parse

CLAIM_TRIES = 3
"""A job that is leaving may remove the empty root just as this one enters it."""


class Staging:
    """Making one touches no storage."""

    def __init__(self, storage: Storage, spec: OutputSpec, job_uid: str) -> None:
        self._storage = storage
        self._spec = spec
        self._filesystem = storage.filesystem(spec.path)
        url = parse(spec.path)
        url = url._replace(path=self._filesystem.real_path(str(url)))
        self._layout = Layout(self._filesystem, str(url), run_name(job_uid))

    def open(self, inputs: Iterable[str] = ()) -> None:
        """Claims the output, or refuses it and changes nothing. It can be repeated.

        `inputs` are the locations of the input files, which `overwrite` must not replace.
        """
        layout, inputs = self._layout, list(inputs)
        if parent_of(layout.output) == layout.output:
            raise JobError(Reason.BAD_OUTPUT, f"output {layout.output} must name a folder in it")
        self._filesystem.check_writable()
        rivals = claims.find_rivals(layout)
        if rivals.live:
            raise claims.in_use(layout, rivals)
        self._refuse_foreign_root()
        if not rivals.dead:  # A dead job's commit may have left the output half made.
            self._check_output(inputs)
        self._claim()
        self._refuse_foreign_root()  # Someone may have made it since the first look.
        try:
            for run in claims.outlast_rivals(layout).dead:
                _publisher(replace(layout, run=run)).clear(is_abandoned=True)
            if (old := self._check_output(inputs)) is not None:
                with suppress(FileNotFoundError):  # A late attempt finds staging taken or gone.
                    _publisher(layout).check_access(self._spec, old)
        except JobError:
            self.discard()
            raise

    def holds_earlier_output(self) -> bool:
        """Whether the commit would replace anything. Ask after `open`."""
        return bool(output.replaceable_files(self._layout, self._spec))

    def renew(self) -> None:
        """Keeps the claim alive. Does nothing before there is one, or after."""
        self._filesystem.touch(self._layout.claim)

    def write_plan(self, attempt: Attempt, plan: bytes) -> None:
        with StagedWriter(self._layout, join(self._layout.folder, str(attempt))) as writer:
            writer.write(plan)

    def read_plan(self, round_number: int, number: int) -> bytes:
        self._refuse_foreign_root()
        layout, name = self._layout, accepted.plan_name(round_number, number)
        with suppress(FileNotFoundError, FileChangedError):
            return self._filesystem.read_bytes(join(layout.folder, name))
        for entry in self._filesystem.children(layout.root):
            if entry.is_folder and entry.url.startswith(f"{layout.folder}."):  # A commit holds it.
                with suppress(FileNotFoundError, FileChangedError):
                    return self._filesystem.read_bytes(join(entry.url, name))
        raise layout.lost()

    def folder(self, attempt: Attempt) -> AttemptFolder:
        return AttemptFolder(self._layout, self._layout.folder, str(attempt))

    def files(self, result: RoundResult) -> Manifest:
        """What a finished round's accepted attempts wrote here."""
        filesystem, folder = self._filesystem, self._layout.folder
        try:
            return accepted.accepted_files(filesystem, folder, filesystem.children(folder), result)
        except FileNotFoundError:
            raise self._layout.lost() from None

    def parts(self, files: Manifest) -> list[FileInfo]:
        """Verifies the files, and returns them in the order of their paths."""
        found = verified(files, by_path(files, self._filesystem.children(self._layout.folder)))
        return [found[path] for path in sorted(found)]

    def remove(self, files: Manifest) -> None:
        urls = [join(self._layout.folder, file.name) for file in files.values()]
        self._filesystem.each(self._filesystem.delete, urls)

    def commit(
        self,
        number: int,
        result: RoundResult,
        history: Mapping[str, Any],
        finish: Finish | None,
        earlier: Manifest | None = None,
    ) -> None:
        """Publishes a round's files and `earlier` ones, as attempt `number`. It can be repeated."""
        self._refuse_foreign_root()
        commit = Commit(
            number=number,
            spec=self._spec,
            result=result,
            earlier=earlier or {},
            history=json.dumps({**history, "uid": self._layout.job_uid}).encode() + b"\n",
            finish=finish,
        )
        try:
            _publisher(self._layout).publish(commit)
        except (FileNotFoundError, JobError) as error:
            if not output.is_committed(self._layout):
                raise self._explain(error) from None
        _remove(self._layout, made_folders=0)

    def discard(self) -> None:
        """Removes all that the job staged. Safe at any moment, and from many workers at once."""
        self.discard_other_versions()
        self._discard(self._layout)

    def discard_other_versions(self) -> None:
        """Removes what the job staged before an upgrade, and settles a commit that it began."""
        layout = self._layout
        for run in claims.runs_in_root(layout):
            if run != layout.run and job_of(run) == layout.job_uid:
                self._discard(replace(layout, run=run))

    def is_committed(self) -> bool:
        """Final only after `discard`, which stops any commit that is still under way."""
        return output.is_committed(self._layout)

    def _refuse_foreign_root(self) -> None:
        """Plans and intermediate files hold pickles: who can swap them can run code in the job."""
        if self._filesystem.is_foreign(self._layout.root):
            raise JobError(
                Reason.ACCESS_DENIED,
                f"the staging folder {self._layout.root} belongs to another user, who could "
                "tamper with the job. If their job was killed, it may hold the only copy of the "
                "old output: have them run a job on this path, or check it before it is removed",
            )

    def _check_output(self, inputs: list[str]) -> dict[str, FileInfo] | None:
        """Returns the files of the earlier output, if there is one."""
        if files := output.replaceable_files(self._layout, self._spec):
            output.refuse_inputs_inside(self._layout, files, inputs, self._storage.filesystem)
        return files

    def _claim(self) -> None:
        if self._filesystem.status(self._layout.claim):
            self.renew()
            return
        claim = claims.new_claim(self._layout)
        for _ in range(CLAIM_TRIES):
            try:
                _publisher(self._layout).claim(claim, private=self._spec.overwrite)
                return
            except FileNotFoundError:
                continue
            except FileExistsError:
                message = f"output {self._layout.output} lies under a file, not a folder"
                raise JobError(Reason.BAD_OUTPUT, message) from None
        raise StorageError(f"{self._layout.root} keeps being removed")

    def _explain(self, error: Exception) -> Exception:
        """Why a commit broke off."""
        layout = self._layout
        if not self._filesystem.status(layout.claim):
            _remove(layout, made_folders=0)
            return layout.lost()
        if isinstance(error, FileNotFoundError | FileChangedError):
            return StorageError(f"the commit of {layout.output} lost its files in {layout.root}")
        return error

    def _discard(self, layout: Layout) -> None:
        if not self._filesystem.is_foreign(layout.root):
            _remove(layout, claims.read_claim(layout).made_folders)


def _remove(layout: Layout, made_folders: int) -> None:
    _publisher(layout).clear()
    folder = layout.root
    for _ in range(1 + made_folders):
        layout.filesystem.delete_if_empty(folder)
        folder = parent_of(folder)


def _publisher(layout: Layout) -> Publisher:
    if isinstance(layout.filesystem, ObjectStore):
        return CopyPublisher(layout, layout.filesystem)
    return RenamePublisher(layout)
