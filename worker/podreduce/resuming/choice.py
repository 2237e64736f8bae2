"""Decides which kept steps a resumed run may reuse. It does no I/O."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from podreduce.model.errors import JobError
from podreduce.model.spelling import did_you_mean
from podreduce.resuming.records import Fingerprints, KeptStep
from podreduce.stages.blame import invalid_job


class WantedStep(NamedTuple):
    name: str
    reads: tuple[str, ...]
    """The names of earlier steps."""
    fingerprints: Fingerprints
    is_versioned: bool = True
    """False if it reads a split of the job's own source that has no `version`."""


class Resumption(NamedTuple):
    """What a resumable job's plan holds. Keys are the names of steps."""

    wanted: dict[str, WantedStep]
    steps: dict[str, KeptStep]
    """As they are recorded now."""
    finished: frozenset[str]
    """The steps that an earlier run finished, and that this one has not come to yet."""


def usable_steps(
    steps: Sequence[WantedStep],
    found: Mapping[str, KeptStep],
    is_whole: Callable[[KeptStep], bool],
    redo: Collection[str],
    keep_finished: bool,
) -> dict[str, KeptStep]:
    """Refuses to reuse the work of changed code, unless `redo` or `keep_finished` is given."""
    _check_names(redo, [step.name for step in steps])
    usable: dict[str, KeptStep] = {}
    doubts: dict[str, str] = {}
    changes: set[str] = set()
    for name, reads, now, is_versioned in steps:
        kept = found.get(name)
        results = tuple(usable[read].result if read in usable else None for read in reads)
        if not kept or name in redo or (kept.read, kept.fingerprints.data) != (results, now.data):
            continue
        if not is_whole(kept):
            continue
        then = kept.fingerprints
        if then.source != now.source:
            changes.add("source code")
        if then.settings != now.settings:
            changes.add("params, files or packages")
        if (then.functions, then.declarations) != (now.functions, now.declarations):
            doubts[name] = f"the code of {name}, or a value that it uses"
        elif not is_versioned:
            doubts[name] = f"perhaps the input of {name}, whose splits have no `version`"
        # A later step's filter or choice of columns may have moved into these declarations.
        if then.declarations == now.declarations:
            usable[name] = kept.model_copy(update={"fingerprints": now})
    if not keep_finished and (doubts or (changes and not redo)):
        raise _changed_code(list(usable), doubts, changes)
    return usable


def _check_names(redo: Collection[str], names: list[str]) -> None:
    for name in redo:
        if name not in names:
            hint = did_you_mean(name, names) or f"Its steps are {names}"
            raise invalid_job(f"redo names the step {name!r}, which the job doesn't have. {hint}")


def _changed_code(usable: list[str], doubts: dict[str, str], changes: set[str]) -> JobError:
    redo = " ".join(f"--redo {shlex.quote(name)}" for name in doubts) or "--redo STEP"
    if doubts:
        changes = changes - {"source code"}
    lines = [
        f"the job has changed since an earlier run kept the work of "
        f"{', '.join(dict.fromkeys([*usable, *doubts]))}:",
        *(f"  - {doubt}" for doubt in doubts.values()),
        *(f"  - the job's {change}, which any step may use" for change in sorted(changes)),
        f"Add {redo} to rerun that step and those that depend on it, or --keep-finished to use the "
        "kept work as it is.",
        "In Python these are redo= and keep_finished=True, and in a manifest redo and keepFinished",
    ]
    return invalid_job("\n".join(lines))
