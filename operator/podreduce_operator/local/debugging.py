"""Local runs under the debugger, on a sample, or with a profile."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from podreduce.model.errors import JobError, Reason
from podreduce.model.paths import is_relative
from podreduce.model.profiles import SUFFIX, encode_profile, merge_profiles, summarise_profile
from podreduce.model.spec.job import JobSpec
from podreduce.model.status import FailedTask
from podreduce.tasks.host import Sample
from podreduce_operator.local.runner import LocalRun
from podreduce_operator.monitor.progress import OnProgress, show_progress
from podreduce_operator.monitor.view import JobView

_UNDER_DEBUGGER = {
    "max_attempts": 1,
    "speculation": False,
    "task_timeout_seconds": 0,
    "active_deadline_seconds": None,
}
# Work that is kept for resuming belongs to the whole job.
_ON_A_SAMPLE = {"resumable": False, "redo": (), "keep_finished": False}


@dataclass(frozen=True)
class Debugging:
    debug: bool = False
    sample: float | None = None
    profile: Path | None = None
    task: FailedTask | None = None

    def __post_init__(self) -> None:
        if self.sample is not None and not 0 < self.sample <= 1:
            problem = f"a sample must be a fraction of the input, such as 0.01, not {self.sample}"
            raise JobError(Reason.INVALID_JOB, problem)
        if self.profile and (self.profile.is_dir() or not self.profile.parent.is_dir()):
            problem = f"the profile {self.profile} must be a file in a folder that exists"
            raise JobError(Reason.INVALID_JOB, problem)


@dataclass
class Finished:
    view: JobView
    sample: Path | None = None
    """The folder with the results of a run on a sample."""
    profile: str = ""
    """The summary to print."""


def run_locally(
    spec: JobSpec,
    name: str,
    slots: int | None,
    debugging: Debugging,
    *watchers: OnProgress,
) -> Finished:
    def tell_watchers(view: JobView) -> None:
        for watcher in watchers:
            watcher(view)

    with ExitStack() as exits:
        sample = profiles = None
        if debugging.sample or debugging.task:
            folder = Path(tempfile.mkdtemp(prefix="podreduce-sample-"))
            sample = Sample(debugging.sample or 1, folder, debugging.task)
            spec, name = spec.model_copy(update=_ON_A_SAMPLE), f"sample of {name}"
        if debugging.profile:
            profiles = exits.enter_context(tempfile.TemporaryDirectory(prefix="podreduce-"))
            spec = spec.model_copy(update={"profile": profiles})
        elif spec.profile and is_relative(spec.profile):
            spec = spec.model_copy(update={"profile": str(Path(spec.profile).absolute())})
        if debugging.debug:
            from podreduce.tracker.debugger import DebugSlot

            slot, spec = DebugSlot(), spec.model_copy(update=_UNDER_DEBUGGER)
            view = slot.serve_during(
                partial(LocalRun(spec, name, 1, sample, slot).run, tell_watchers)
            )
        else:
            with show_progress() as on_progress:
                watchers += (on_progress,)
                view = LocalRun(spec, name, slots, sample).run(tell_watchers)
        finished = Finished(view, sample and _marked_as_sample(view, sample))
        if debugging.profile and profiles:
            stacks = merge_profiles(map(Path.read_bytes, Path(profiles).glob(f"*{SUFFIX}")))
            debugging.profile.write_bytes(encode_profile(stacks))
            finished.profile = summarise_profile(stacks)
    return finished


def _marked_as_sample(view: JobView, sample: Sample) -> Path | None:
    """No `_SUCCESS` is left, since that says that an output is whole."""
    if view.status.failure:
        shutil.rmtree(sample.folder)
        return None
    part = "the failed task's part" if sample.task else f"about {sample.share * 100:g}%"
    note = f"this is a sample, from {part} of the input"
    for marker in list(sample.folder.glob("*/_SUCCESS")):
        marker.rename(marker.with_name("_SAMPLE")).write_text(f"{note}\n")
    warning = f"{note}. Its results are in {sample.folder}, and the job's output is untouched"
    view.status = view.status.model_copy(update={"warnings": (*view.status.warnings, warning)})
    return sample.folder
