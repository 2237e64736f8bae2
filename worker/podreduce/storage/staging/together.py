"""The commit of all of a job's outputs: prepare each, decide once, and then only go forward."""

from collections.abc import Callable, Sequence
from itertools import permutations

from podreduce.model.errors import AttemptError, JobError, Reason, StorageError
from podreduce.storage.staging import decision
from podreduce.storage.staging.job import Staging
from podreduce.storage.urls import parse

_SAME_STORAGE = {"s3a": "s3", "webhdfs": "hdfs", "swebhdfs": "hdfs"}


def refuse_overlaps(stagings: Sequence[Staging]) -> None:
    def place(staging: Staging) -> str:
        scheme, authority, path = parse(staging.layout.output)
        return f"{_SAME_STORAGE.get(scheme, scheme)}://{authority.partition(':')[0]}{path}/"

    for outer, inner in permutations(stagings, 2):
        if place(inner).startswith(place(outer)):
            relation = "is the same folder as" if place(inner) == place(outer) else "lies inside"
            raise JobError(
                Reason.BAD_OUTPUT,
                f"output {inner.spec.path} {relation} output {outer.spec.path}: "
                "give each output a folder of its own",
            )


def needs_decision(stagings: Sequence[Staging]) -> bool:
    """A job that only replaces one folder needs no decision file: its swap is the decision."""
    home = stagings[0]
    return len(stagings) > 1 or home.spec.adds or bool(home.kept.key)


def commit(stagings: Sequence[Staging], identity: str, prepare: Callable[[Staging], None]) -> None:
    """It can be repeated, even at once. A later job of the same `identity` counts as a rerun."""
    home = stagings[0]
    try:
        if not is_decided(home) and (waiting := [s for s in stagings if not s.is_committed()]):
            for staging in waiting:
                prepare(staging)
            decision.record([staging.layout for staging in stagings], home.commit_id, identity)
    except (FileNotFoundError, AttemptError) as error:
        # An earlier attempt may have decided meanwhile, and moved the files.
        if not (is_decided(home) or all(staging.is_committed() for staging in stagings)):
            if not home.layout.filesystem.status(home.layout.claim):
                discard(stagings)  # An object store has accepted what was prepared too late.
            raise home.explain(error) from None
    roll_forward(stagings)


def is_decided(home: Staging) -> bool:
    return bool(home.layout.filesystem.status(decision.url_of(home.layout, home.commit_id)))


def roll_forward(stagings: Sequence[Staging]) -> None:
    """The first output goes last, because its staging holds the plan and the decision."""
    home = stagings[0]

    def publish(staging: Staging) -> None:
        staging.publish()
        if not staging.is_committed():
            raise staging.layout.lost()
        if staging is not home:
            staging.clear()

    _for_each(stagings, publish)
    # While the claim lasts, no other job takes itself for a rerun of this one.
    decision.forget(home.layout, home.commit_id)
    home.clear()
    decision.withdraw(home.layout)
    forget(home)  # An earlier attempt may have decided again meanwhile.


def discard(stagings: Sequence[Staging]) -> None:
    """Removes what the job staged. If its commit was decided, that is finished first."""
    home = stagings[0]
    if len(stagings) > 1 and not home.layout.filesystem.is_foreign(home.layout.root):
        home.withdraw()
    try:
        _for_each(stagings, Staging.discard)
    except AttemptError:
        # If the only output is a table whose commit keeps failing, the rows are given up. That is
        # still all or nothing, and no later job then publishes the rows of a job that has failed.
        if len(stagings) > 1 or not (decided := home.decided()) or decided.spec.is_folder:
            raise
        home.clear()
    if is_decided(home) and all(staging.is_committed() for staging in stagings):
        forget(home)


def forget(home: Staging) -> None:
    decision.forget(home.layout, home.commit_id)
    home.layout.filesystem.delete_if_empty(home.layout.root)


def _for_each(stagings: Sequence[Staging], act: Callable[[Staging], None]) -> None:
    """Goes on past an output that fails, and then says how far the commit has got."""
    failures: dict[Staging, AttemptError] = {}
    for staging in reversed(stagings):
        try:
            act(staging)
        except AttemptError as failure:
            failures[staging] = failure
    if not failures:
        return
    error = next(iter(failures.values()))
    if not is_decided(stagings[0]):
        raise error
    published = ", ".join(s.spec.path for s in stagings if s not in failures) or "none"
    waiting = ", ".join(staging.spec.path for staging in stagings if staging in failures)
    message = (
        f"{error}\nOutputs published: {published}. Not published: {waiting}. "
        "Remove the cause and run the same job again, which publishes only the rest"
    )
    if isinstance(error, JobError):
        raise JobError(error.reason, message)
    raise (StorageError if isinstance(error, StorageError) else AttemptError)(message)
