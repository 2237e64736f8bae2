"""The job's real staging and commit, on a folder or on a stand-in for an object store."""

from contextlib import suppress
from unittest.mock import patch

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.errors import AttemptError, JobError
from podreduce.model.reports import Failure, Outcome
from podreduce.model.totals import Stat, Totals, add_totals
from podreduce.storage import Storage
from podreduce.storage.staging.layout import COMMITTING
from tests.storage.jobs import AtCall, Killed, Place, markers
from tests.storage.stores import MemoryStore


class SimulatedOutput:
    """Each part holds the name of the attempt that wrote it, and the job's version."""

    def __init__(self, scenario, folder):
        self._scenario = scenario
        on_disk = scenario.storage == "folders"
        self._place = Place(
            Storage().filesystem("/") if on_disk else MemoryStore(),
            folder if on_disk else "s3://bucket/data",
        )
        self._old = {self._path(task): "old" for task in (0, 1, 17)} | markers("old")
        self._place.put({f"out/{path}": text for path, text in self._old.items()})
        by = ("k",) if scenario.partitioned else ()
        self._job = self._place.job("job", overwrite=True, partition_by=by)
        self._wholes = [self._old]
        self.is_damaged = False

    def _path(self, task):
        return f"k={task % 3}/" * self._scenario.partitioned + f"part-{task:05}"

    def run(self, attempt, briefing, version, outcome, kill_at=None):
        """Does the attempt's work in storage. Returns its outcome or failure, or None if killed."""
        with patch("podreduce.storage.staging.layout.PROTOCOL", version):
            staging = self._job.staging(None if kill_at is None else AtCall(kill_at))
        try:
            return self._run(staging, attempt, briefing, version, outcome)
        except Killed:
            return None
        except AttemptError as error:
            fatal = error.reason if isinstance(error, JobError) else None
            return Failure(message=str(error), fatal=fatal)
        finally:
            if attempt.kind in (Kind.COMMIT, Kind.ABORT, Kind.RESET):
                published = self._place.published()
                assert "_SUCCESS" not in published or published in self._wholes

    def _run(self, staging, attempt, briefing, version, outcome):
        previous = briefing.previous
        match attempt.kind:
            case Kind.PLAN:
                staging.parts(staging.files(previous)) if previous else staging.open()
                staging.write_plan(attempt, b"plan")
            case Kind.MAP | Kind.REDUCE if self._writes_a_part(attempt):
                folder = staging.folder(attempt)
                with folder.create(self._path(attempt.task)) as part:
                    part.write(f"{attempt} of {version}".encode())
                staged = Totals(stats={Stat.STAGED_FILES: folder.write_manifest()})
                return outcome.model_copy(update={"totals": add_totals([outcome.totals, staged])})
            case Kind.COMMIT:
                self._wholes.append(self._expected(previous, version))
                try:
                    staging.commit(attempt.number, staging.files(previous), {}, lambda *_: None)
                except JobError:
                    if not staging.is_committed():
                        raise
                    staging.discard()
            case Kind.ABORT:
                staging.discard()
                return Outcome(committed=briefing.may_have_committed and staging.is_committed())
            case Kind.RESET:
                staging.discard_other_versions()
                return Outcome(committed=staging.is_committed())
        return outcome

    def _writes_a_part(self, attempt):
        return attempt.kind is Kind.REDUCE or not self._scenario.rounds[attempt.round][1]

    def _expected(self, result, version):
        kind, packed = (Kind.REDUCE, result.reduces) if result.reduces else (Kind.MAP, result.maps)
        parts = {
            self._path(task): f"{Attempt(result.round, kind, task, number)} of {version}"
            for task, number in unpack_attempts(packed).items()
        }
        written = {path.partition("/")[0] for path in parts}
        kept = {
            path: text
            for path, text in self._old.items()
            if self._scenario.partitioned and path.partition("/")[0] not in written
        }
        return kept | parts | markers("job")

    def damage(self, rng):
        """Removes or shortens a staged part or manifest."""
        files = {
            path: text
            for path, text in sorted(self._place.files().items())
            if path.startswith(".podreduce") and "/old-" not in path
            if "part-" in path or path.endswith(".manifest")
        }
        if files:
            path, self.is_damaged = rng.choice(list(files)), True
            self._place.filesystem.delete(f"{self._place.url}/{path}")
            if rng.random() < 0.5:
                self._place.put({path: files[path][:-2]})

    def check(self, succeeded):
        if succeeded:
            assert self._place.published() in self._wholes[1:], "the output is not the result"
            return
        with suppress(AttemptError):  # As the next job would, where no worker could.
            self._job.staging().discard()
        published = self._place.published()
        if published != self._old:
            # Only copies can't be undone, and then the output says that it isn't whole.
            assert self.is_damaged and self._scenario.storage == "objects", "the old output is lost"
            is_marked = any(path.startswith(COMMITTING) for path in published)
            assert is_marked or published | {"_SUCCESS": ""} in self._wholes
