"""A graph with three outputs, run by the real tasks, which are killed at random calls to storage.

After a kill the attempt is repeated, or the job is aborted, or its machine is lost. The job is then
run again until it succeeds.
"""

import random
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from podreduce.model.attempts import Attempt, Kind, pack_attempts, unpack_attempts
from podreduce.model.orders import Briefing
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Storage
from podreduce.storage.staging import claims
from podreduce.storage.staging.layout import DECISION_PREFIX
from podreduce.tasks.commit import run_abort
from podreduce.testing.driver import Driver
from tests.storage.jobs import AtCall, Killed, Place
from tests.storage.stores import MemoryStore, watched

CODE = """
import random, podreduce

def words(_, line):
    podreduce.counters["lines"] += 1
    yield from ((word, 1) for word in line.split())

def count(word, ones):
    podreduce.counters["words"] += 1
    yield word, sum(ones)

def draw(word, _):
    yield word, random.random()
"""
STEPS = [
    {"name": "words", "mapper": {"function": "words"}},
    {"name": "count", "reducer": {"function": "count"}, "reducers": 2},
    {"name": "draw", "inputs": ["words"], "mapper": {"function": "draw"}},
]
OUTPUTS = ("counts", "log", "new")
OLD = {"counts/part-00000": "old\n", "counts/_SUCCESS": "", "log/part-00000": "old\n"}


class RunEndedError(Exception):
    pass


class UnluckyDriver(Driver):
    def __init__(self, spec, scratch, rng, store, kill_rate):
        super().__init__(spec, scratch, 256 * MIB)
        self._rng, self._store, self._kill_rate = rng, store, kill_rate
        self._accepted = {}
        self.began_commit = False

    def _run(self, task, attempt, briefing):
        """Puts the numbers of the attempts that were accepted in place of the driver's zeros."""
        self.began_commit |= attempt.kind is Kind.COMMIT
        changes = {"previous": briefing.previous and self._as_accepted(briefing.previous)}
        if briefing.plan is not None:
            changes["plan"] = self._accepted[attempt.round, Kind.PLAN, 0]
        briefing = briefing.model_copy(update=changes)
        for number in range(100):
            with suppress(Killed):
                outcome = self._attempt(task, attempt._replace(number=number), briefing)
                self._accepted[attempt[:3]] = number
                return outcome
            if (attempt.kind is Kind.MAP and self._shuffles) or self._rng.random() < 0.5:
                break
        raise RunEndedError

    @property
    def _shuffles(self):
        """The driver serves only the first attempt of each map."""
        return self._shape.reduces

    def _run_round(self, plan, shape):
        self._shape = shape
        return super()._run_round(plan, shape)

    def _as_accepted(self, result):
        def numbers(kind, packed):
            tasks = unpack_attempts(packed)
            return pack_attempts({n: self._accepted[result.round, kind, n] for n in tasks})

        changes = {
            "plan": self._accepted[result.round, Kind.PLAN, 0],
            "maps": numbers(Kind.MAP, result.maps),
            "reduces": numbers(Kind.REDUCE, result.reduces),
        }
        return result.model_copy(update=changes)

    def _attempt(self, task, attempt, briefing):
        calls = 150 if attempt.kind is Kind.COMMIT else 30
        rate = min(1, self._kill_rate * (4 if attempt.kind is Kind.COMMIT else 1))
        is_unlucky = self._rng.random() < rate * 0.9
        kill = AtCall(self._rng.randrange(calls) if is_unlucky else 10**9)
        connect = Storage.filesystem

        def filesystem(storage, url):
            return watched(self._store if url.startswith("s3:") else connect(storage, url), kill)

        with patch.object(Storage, "filesystem", filesystem):
            return super()._run(task, attempt, briefing)

    def abort(self, is_safe):
        self._kill_rate *= not is_safe
        briefing = Briefing(may_have_committed=self.began_commit)
        with suppress(Killed):
            return self._attempt(run_abort, Attempt(9, Kind.ABORT, 0, 0), briefing).committed


def check_graph_seed(seed):
    rng, store = random.Random(seed), MemoryStore()
    with tempfile.TemporaryDirectory() as name, patch.object(claims, "LEASE_SECONDS", -1):
        folder = Path(name)
        (folder / "in").write_text("a b\nb c\nc d\n")
        on_disk = rng.random() < 0.5
        place = Place(
            *((Storage().filesystem("/"), f"{name}/o") if on_disk else (store, "s3://b/o"))
        )
        place.put(OLD)
        outputs = [
            {"step": "count", "path": f"{place.url}/counts", "overwrite": True},
            {"step": "draw", "path": f"{place.url}/log", "append": True},
            {"step": "draw", "path": f"{place.url}/new"},
        ]
        rng.shuffle(outputs)
        spec = JobSpec(
            inputs=[{"path": str(folder / "in"), "linesPerSplit": 1}],
            outputs=outputs,
            steps=STEPS,
            code=CODE,
            resumable=rng.random() < 0.7,
        )
        counters = _run_until_done(spec, folder, rng, store, place)
        lines = {out: _lines(place, out) for out in OUTPUTS}
        assert lines["counts"] == ["a\t1", "b\t2", "c\t2", "d\t1"]
        assert [line[0] for line in lines["new"]] == list("abbccd")
        assert lines["log"] == [*lines["new"], "old"], "the branches differ, or one was added twice"
        assert counters in ({"lines": 3, "words": 4}, None)
        assert not [path for path in _all_files(place) if path[0] == "."]


def _run_until_done(spec, folder, rng, store, place):
    """Returns the counters, or None if the job's last run only finished a commit."""
    began_commit = False
    for run in range(100):
        driver = UnluckyDriver(spec, folder / f"scratch-{run}", rng, store, 0.25 / (1 + run))
        try:
            driver.run_to_output()
        except RunEndedError:
            began_commit |= driver.began_commit
            # A commit that had published everything, and forgotten its decision, is over.
            is_over = place.files("new") and DECISION_PREFIX not in str(list(_all_files(place)))
            if (is_over or rng.random() < 0.5) and driver.abort(is_safe=is_over):
                return None
            visible = {
                f"{out}/{p}": text for out in OUTPUTS for p, text in place.files(out).items()
            }
            assert began_commit or visible == OLD, "an output changed before the commit"
        else:
            return driver.totals.counters or (None if began_commit else {})
    raise AssertionError("the job never succeeded")


def _all_files(place):
    return place.filesystem.tree(place.url)


def _lines(place, output):
    parts = [text for path, text in place.files(output).items() if path.startswith("part-")]
    return sorted("".join(parts).splitlines())
