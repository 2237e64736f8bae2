"""Which staged files make up a finished round.

The JobTracker knows the accepted attempts, and how many files they wrote in all. Their manifests
give the names and sizes.
"""

from podreduce.model.attempts import Attempt, Kind, unpack_attempts
from podreduce.model.orders import RoundResult
from podreduce.model.totals import Stat
from podreduce.storage.staging import manifest
from podreduce.storage.staging.layout import Layout
from podreduce.storage.staging.manifest import DamagedStagingError, Manifest


def accepted_files(layout: Layout, result: RoundResult) -> Manifest:
    filesystem, folder = layout.filesystem, layout.plans
    wanted = {
        f"{Attempt(result.round, kind, task, number)}{manifest.SUFFIX}"
        for kind, packed in ((Kind.MAP, result.maps), (Kind.REDUCE, result.reduces))
        for task, number in unpack_attempts(packed).items()
    }
    files = manifest.read_manifests(
        filesystem, (e for e in filesystem.children(folder) if e.name in wanted)
    )
    reported = result.totals.stats.get(Stat.STAGED_FILES, 0)
    if len(files) != reported:
        found = f"the manifests in {folder} list {len(files)}"
        raise DamagedStagingError(f"the tasks wrote {reported} files, but {found}")
    return files
