"""Which staged files make up a finished round.

The JobTracker knows the accepted attempts, and how many files they wrote in all. Their manifests
give the names and sizes. A plan's first line lists the bad records of all the rounds before it.
"""

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.orders import RoundResult
from podreduce.model.totals import Stat
from podreduce.storage.filesystem import FileInfo, FileSystem
from podreduce.storage.staging import manifest
from podreduce.storage.staging.manifest import DamagedStagingError, Manifest
from podreduce.storage.streams import FileChangedError
from podreduce.storage.urls import join


def plan_name(round_number: int, number: int) -> str:
    return str(Attempt(round_number, Kind.PLAN, 0, number))


def pack_plan(bad_records: Manifest, plan: bytes) -> bytes:
    return manifest.encode(bad_records) + plan


def read_plan(filesystem: FileSystem, url: str) -> tuple[Manifest, bytes]:
    try:
        bad_records, _, plan = filesystem.read_bytes(url).partition(b"\n")
    except FileChangedError:
        raise FileNotFoundError(url) from None
    return manifest.decode(bad_records, url), plan


def accepted_files(
    filesystem: FileSystem, folder: str, entries: list[FileInfo], result: RoundResult
) -> Manifest:
    """Raises FileNotFoundError if `folder`, which holds `entries`, is not the job's staging."""
    bad_records, _ = read_plan(filesystem, join(folder, plan_name(result.round, result.plan)))
    wanted = {
        f"{Attempt(result.round, kind, task, number)}{manifest.SUFFIX}"
        for kind, packed in ((Kind.MAP, result.maps), (Kind.REDUCE, result.reduces))
        for task, number in unpack_attempts(packed).items()
    }
    files = manifest.read_manifests(filesystem, (e for e in entries if e.name in wanted))
    reported = result.totals.stats.get(Stat.STAGED_FILES, 0)
    if len(files) != reported:
        found = f"the manifests in {folder} list {len(files)}"
        raise DamagedStagingError(f"the tasks wrote {reported} files, but {found}")
    return bad_records | files
