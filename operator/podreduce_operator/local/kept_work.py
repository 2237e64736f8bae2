"""Lists and removes the work that resumable jobs have kept beside an output."""

from contextlib import suppress

from podreduce.model.errors import AttemptError, JobError
from podreduce.model.spec.output import OutputSpec
from podreduce.resuming import records
from podreduce.storage import Staging, Storage
from podreduce.storage.staging import claims
from podreduce.storage.staging.kept import Kept, kept_folders
from podreduce_operator.monitor.wording import count_of


class KeptAt:
    def __init__(self, output: str) -> None:
        self._storage = Storage()
        self._folders = kept_folders(self._staging(output).layout)

    def steps(self) -> list[tuple[str, str, str]]:
        """The job, the step and what is kept of it."""
        rows = []
        for folder in self._folders:
            if job := records.read_job(folder):
                home = self._staging(job.outputs[0], folder.key).kept
                steps = records.read_steps(home).values()
                rows += [(job.name, step.name, _describe(home, step)) for step in steps]
        return rows

    def size(self) -> int:
        return sum(file.size for folder in self._all_folders() for file in folder.list())

    def remove(self) -> None:
        """With what the same jobs have kept beside their other outputs."""
        folders = self._all_folders()
        for folder in folders:
            own = claims.Claim(is_shared=True, kept=folder.key)
            if claims.find_rivals(folder.layout, own).live:
                raise AttemptError(f"a job that writes to {folder.layout.output} is still running")
        for folder in folders:
            folder.remove_all()
            folder.layout.filesystem.delete_if_empty(folder.layout.root)

    def _all_folders(self) -> list[Kept]:
        folders = {folder.url: folder for folder in self._folders}
        for folder in self._folders:
            with suppress(JobError):  # It is of another version.
                for output in job.outputs if (job := records.read_job(folder)) else ():
                    other = self._staging(output, folder.key).kept
                    folders[other.url] = other
        return list(folders.values())

    def _staging(self, output: str, key: str = "") -> Staging:
        return Staging(self._storage, OutputSpec(path=output), "none", kept=key)


def _describe(home: Kept, step: records.KeptStep) -> str:
    parts = []
    if step.runs:
        parts.append(f"{len(step.runs)} runs finished" if len(step.runs) > 1 else "finished")
    if step.unfinished:
        parts.append(f"{count_of(len(records.read_tasks(home, step.unfinished)), 'task')} finished")
    return ", then ".join(parts)
