"""One job's staging for one output, from its claim to the commit."""

import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from podreduce.model.attempts import Attempt, Kind
from podreduce.model.errors import AttemptError, JobError, Reason, StorageError
from podreduce.model.orders import RoundResult
from podreduce.model.spec.output import OutputSpec
from podreduce.storage.filesystem import FileInfo
from podreduce.storage.router import Storage
from podreduce.storage.staging import claims, decision, output, publishing
from podreduce.storage.staging.attempt_folder import AttemptFolder, StagedWriter
from podreduce.storage.staging.decision import Prepared
from podreduce.storage.staging.kept import RECORD, Kept, kept_folders
from podreduce.storage.staging.layout import Layout, job_of, run_name
from podreduce.storage.staging.manifest import (
    DamagedStagingError,
    Manifest,
    PublishRefusedError,
    accepted_files,
    locate,
    verified,
)
from podreduce.storage.staging.publisher import Commit, Finish
from podreduce.storage.staging.publishing import CommitTable, Decided, Publishing, publisher_for
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join, parent_of, parse

CLAIM_TRIES = 3
"""A job that is leaving may remove the empty root just as this one enters it."""

log = logging.getLogger(__name__)


def _no_tables(spec: OutputSpec, decided: Decided) -> None:
    raise AttemptError(f"run the job again to finish its commit of the table {spec.path}")


class Staging:
    """Creating one writes nothing. With a `kept` key, attempts write to that kept folder."""

    def __init__(
        self,
        storage: Storage,
        spec: OutputSpec,
        job_uid: str,
        *,
        kept: str = "",
        commit_id: str = "",
        commit_table: CommitTable = _no_tables,
    ) -> None:
        self._storage = storage
        self._filesystem = storage.filesystem(spec.path)
        self._commit_table = commit_table
        self._made_folders = 0
        url = parse(spec.path)
        url = url._replace(path=self._filesystem.real_path(str(url)))
        self.spec = spec
        self.layout = Layout(self._filesystem, str(url), run_name(job_uid))
        self.kept = Kept(self.layout, kept)
        self.commit_id = commit_id or job_uid

    def open(self, inputs: Iterable[str] = ()) -> None:
        """Claims the output, or refuses it and changes nothing. It can be repeated.

        `inputs` are the inputs' paths and files, which `overwrite` must not replace.
        """
        layout, inputs = self.layout, list(inputs)
        if parent_of(layout.output) == layout.output:
            raise JobError(Reason.BAD_OUTPUT, f"output {layout.output} must name a folder in it")
        self._filesystem.check_writable()
        own = claims.new_claim(layout, is_shared=self.spec.append, kept=self.kept.key)
        rivals = claims.find_rivals(layout, own)
        if rivals.live:
            raise claims.in_use(layout, rivals)
        self._refuse_foreign_root()
        if not rivals.dead:  # A dead job's commit may have left the output half made.
            self._check_output(inputs)
        self._claim(own)
        self._refuse_foreign_root()  # Someone may have made it since the first look.
        try:
            for run in claims.outlast_rivals(layout, own).dead:
                self._sweep(replace(layout, run=run))
            if (old := self._check_output(inputs)) is not None:
                with suppress(FileNotFoundError):  # A late attempt finds staging taken or gone.
                    publisher_for(layout).check_access(self.spec, old)
        except JobError:
            self.discard()
            raise
        for folder in (layout.plans, self.kept.url) if self.kept.key else (layout.plans,):
            self._filesystem.make_folders(folder, 0o700)

    def holds_earlier_output(self) -> bool:
        """Whether the commit would replace anything. Ask after `open`."""
        is_there = self.spec.overwrite and self._filesystem.status(self.layout.output)
        return bool(is_there and self._filesystem.walk(self.layout.output))

    def renew(self) -> None:
        """Keeps the claim alive. Does nothing before there is one, or after."""
        self._filesystem.touch(self.layout.claim)

    def kept_keys(self) -> list[str]:
        return [kept.key for kept in kept_folders(self.layout)]

    def write_plan(self, attempt: Attempt, plan: bytes) -> None:
        with StagedWriter(self.layout, join(self.layout.plans, str(attempt))) as writer:
            writer.write(plan)

    def read_plan(self, round_number: int, number: int) -> bytes:
        self._refuse_foreign_root()
        name = str(Attempt(round_number, Kind.PLAN, 0, number))
        with suppress(FileNotFoundError, FileChangedError):
            return self._filesystem.read_bytes(join(self.layout.plans, name))
        raise self.layout.lost()

    def folder(self, attempt: Attempt) -> AttemptFolder:
        return AttemptFolder(self.layout, self.layout.folder, str(attempt), self.kept.key)

    def files(self, result: RoundResult) -> Manifest:
        """What a finished round's accepted attempts wrote here."""
        try:
            return accepted_files(self.layout, result)
        except (FileNotFoundError, DamagedStagingError) as error:
            raise self.explain(error) from None

    def parts(self, files: Manifest) -> list[FileInfo]:
        """Verifies the files, and returns them in the order of their paths."""
        found = verified(files, locate(self.layout, self.layout.folder, files))
        return [found[path] for path in sorted(found)]

    def remove(self, files: Manifest) -> None:
        urls = [file.url(self.layout, self.layout.folder) for file in files.values()]
        self._filesystem.each(self._filesystem.delete, urls)

    def commit(
        self, number: int, files: Manifest, history: Mapping[str, Any], finish: Finish | None
    ) -> None:
        """Publishes a job's only output, which needs no decision. It can be repeated."""
        commit = self._commit(number, files, history, finish)
        try:
            publisher_for(self.layout).publish(commit)
        except (FileNotFoundError, JobError) as error:
            if not self.is_committed():
                raise self.explain(error) from None
        self.clear()

    def prepare(
        self,
        number: int,
        files: Manifest,
        history: Mapping[str, Any],
        finish: Finish | None,
        *,
        home: Layout,
        data_folder: str = "",
    ) -> None:
        """Does all that can be refused, and records the rest for after the decision in `home`."""
        commit = self._commit(number, files, history, finish, data_folder)
        try:
            prepared = publisher_for(self.layout).prepare(commit)
            prepared = prepared._replace(decision=decision.url_of(home, self.commit_id))
            self._filesystem.write_whole(self.layout.prepared, prepared.encode())
        except (FileNotFoundError, JobError) as error:
            raise self.explain(error) from None

    def decided(self) -> Prepared | None:
        return Publishing(self._storage, self.layout, self._commit_table).decided()

    def publish(self) -> None:
        """Carries out the run's commit, if that is prepared and decided."""
        self._publish(self.layout)

    def withdraw(self) -> None:
        """Gives up the claim ahead of `discard`, so that no decision can be recorded any more."""
        self._withdraw(self.layout)

    def clear(self) -> None:
        """Removes the run's staging, whatever was decided."""
        self._clear(self.layout)

    def discard(self) -> None:
        """Finishes a decided commit, or undoes another, and removes all that the job staged.

        It is safe at any moment, and from many workers at once.
        """
        self.discard_other_versions()
        self._discard(self.layout)

    def discard_other_versions(self) -> None:
        """Removes what the job staged before an upgrade, and settles a commit that it began."""
        layout = self.layout
        for run in claims.runs_in_root(layout):
            if run != layout.run and job_of(run) == layout.job_uid:
                self._discard(replace(layout, run=run))

    def is_committed(self) -> bool:
        """Final only after `discard`, which stops any commit that is still under way."""
        return publishing.is_committed(self.layout, self.commit_id)

    def explain(self, error: Exception) -> Exception:
        """The error to report when staged files are missing or changed."""
        layout = self.layout
        if not self._filesystem.status(layout.claim):
            self._discard(layout)
            return layout.lost()
        if isinstance(error, FileNotFoundError | FileChangedError):
            return StorageError(f"the commit of {layout.output} lost its files in {layout.root}")
        return error

    def _refuse_foreign_root(self) -> None:
        """Staged files hold pickles, so anyone who can replace them can run code as the job."""
        if self._filesystem.is_foreign(self.layout.root):
            raise JobError(
                Reason.ACCESS_DENIED,
                f"the staging folder {self.layout.root} belongs to another user, who could "
                "tamper with the job. If their job was killed, it may hold the only copy of the "
                "old output: have them run a job on this path, or check it before it is removed",
            )

    def _check_output(self, inputs: list[str]) -> dict[str, FileInfo] | None:
        """Returns the files that the commit may replace, if there is an earlier output."""
        if self.commit_id != self.layout.job_uid and self.is_committed():
            return None
        if files := output.replaceable_files(self.layout, self.spec):
            output.refuse_inputs_inside(self.layout, files, inputs, self._storage.filesystem)
        return files

    def _claim(self, claim: claims.Claim) -> None:
        if self._filesystem.status(self.layout.claim):
            self.renew()
            return
        for _ in range(CLAIM_TRIES):
            try:
                if claim.made_folders:  # Apart, since HDFS gives new parents their child's mode.
                    self._filesystem.make_folders(parent_of(self.layout.root))
                publisher_for(self.layout).claim(claim.encode())
                return
            except FileNotFoundError:
                continue
            except FileExistsError:
                message = f"output {self.layout.output} has a file as a parent folder"
                raise JobError(Reason.BAD_OUTPUT, message) from None
        raise StorageError(f"{self.layout.root} was removed each time that it was created")

    def _commit(
        self,
        number: int,
        files: Manifest,
        history: Mapping[str, Any],
        finish: Finish | None,
        data_folder: str = "",
    ) -> Commit:
        self._refuse_foreign_root()
        names: dict[str, object] = {"uid": self.layout.job_uid}
        if self.spec.adds:
            names["added"] = True
        if self.commit_id != self.layout.job_uid:
            names["commit"] = self.commit_id
        return Commit(
            layout=self.layout,
            record=Prepared(self.spec, number, self.commit_id, "", self.kept.key, files, b""),
            history=json.dumps({**history, **names}).encode() + b"\n",
            finish=finish,
            data_folder=data_folder,
        )

    def _publish(self, layout: Layout) -> None:
        work = Publishing(self._storage, layout, self._commit_table)
        try:
            if prepared := work.decided():
                work.carry_out(prepared)
        except PublishRefusedError:
            self._filesystem.delete(layout.prepared)
            raise

    def _sweep(self, dead: Layout) -> None:
        decision.withdraw(dead)
        work = Publishing(self._storage, dead, self._commit_table)
        if prepared := work.decided():
            log.warning("Finishing job %s's interrupted commit of %s", dead.job_uid, dead.output)
            try:
                work.carry_out(prepared)
            except AttemptError as error:
                # Another job's trouble doesn't stop this one. A rerun can compute the files again.
                is_own = prepared.commit_id == self.commit_id
                is_lost = isinstance(error, PublishRefusedError)
                if isinstance(error, StorageError) or (is_own and not is_lost):
                    raise
                log.warning("That commit can't be finished, and is abandoned: %s", error)
        self._filesystem.delete(dead.prepared)
        publisher_for(dead).clear(is_abandoned=True)

    def _discard(self, layout: Layout) -> None:
        if not self._filesystem.is_foreign(layout.root):
            self._withdraw(layout)
            with suppress(PublishRefusedError):
                self._publish(layout)
            self._clear(layout)

    def _withdraw(self, layout: Layout) -> None:
        if claim := claims.read_claim(layout):
            self._made_folders = claim.made_folders
        decision.withdraw(layout)

    def _clear(self, layout: Layout) -> None:
        publisher_for(layout).clear()
        kept = [k for k in kept_folders(layout) if not self._filesystem.status(join(k.url, RECORD))]
        if kept and not claims.runs_in_root(layout):  # Another job's may have only just been made.
            for unrecorded in kept:
                unrecorded.remove_all()
        folder = layout.root
        for _ in range(1 + self._made_folders):
            self._filesystem.delete_if_empty(folder)
            folder = parent_of(folder)
