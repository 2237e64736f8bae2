import base64
import random
import string

import pytest

from podreduce.model.attempts import Kind
from podreduce.model.quantity import KIB
from podreduce.model.reports import MAX_MESSAGE
from podreduce.model.totals import Stat
from podreduce_operator.monitor import history as limits
from podreduce_operator.monitor.record import read_record, unpack
from podreduce_operator.scheduler.instructions import Verdict
from tests.monitor.samples import ended, history_of


def summary_of(history):
    return limits.pack_within(limits.SUMMARY_BYTES, history.snapshot())


def noise(rng, length):
    """Text that doesn't compress."""
    return "".join(chr(rng.randrange(0x10000, 0x10FFFF)) for _ in range(length))


def test_a_small_job_is_kept_whole():
    history = history_of(
        [
            ended(0, stats={Stat.LOCAL_BYTES: 5}, datanodes={"10.0.0.1": 5}),
            ended(1, start=1, error="the mapper raised KeyError: 'a'\nat byte 7", log="hello"),
            ended(1, worker=1, stats={Stat.REMOTE_BYTES: 7}, datanodes={"10.0.0.1": 7}),
            ended(1, kind=Kind.REDUCE, start=2, stats={Stat.SHUFFLE_BYTES: 90}),
            ended(0, kind=Kind.REDUCE, start=3, stats={Stat.SHUFFLE_BYTES: 10}),
        ]
    )
    record = unpack(summary_of(history))

    assert record == unpack(limits.pack_within(limits.FULL_BYTES, history.snapshot()))
    assert sorted(record.timeline) == sorted(history.snapshot().timeline)
    assert record.datanodes == (("10.0.0.1", 12),)
    assert record.nodes == (("node0", 4, 1, 4, 5, 0), ("node1", 1, 0, 1, 0, 7))
    assert record.partitions == ((0, 2, 10, 90, 1, [10, 90], 1, None),)
    assert record.errors == (
        ("0-map-1-0", "node0", "the mapper raised KeyError: 'a'\nat byte 7", "hello", 1, None, ()),
    )


def test_fifty_thousand_tasks_with_long_errors_fit_and_still_tell_the_story():
    rng, history, clocks = random.Random(0), history_of([]), [0.0] * 64
    texts = [noise(rng, MAX_MESSAGE - 20) for _ in range(8)]
    for task in range(50_000):
        lane, seconds = task % 64, 900 if task == 31_337 else rng.uniform(1, 3)
        place = {"worker": lane // 4, "slot": lane % 4, "start": clocks[lane], "seconds": seconds}
        clocks[lane] += seconds
        if task % 500 == 0:
            cause = "".join(rng.choices(string.ascii_letters, k=10))
            place |= {"error": f"{cause}\n{rng.choice(texts)}", "log": rng.choice(texts)}
        elif task >= 45_000:
            size = 10**9 if task == 47_001 else rng.randrange(10**6)
            place |= {"kind": Kind.REDUCE, "stats": {Stat.SHUFFLE_BYTES: size}}
        history.record(ended(task, **place))

    assert len(history.snapshot().timeline) <= 2 * limits.MAX_BARS
    for packed, limit in (
        (summary_of(history), 24 * KIB),
        (limits.pack_within(limits.FULL_BYTES, history.snapshot()), 128 * KIB),
    ):
        record = unpack(packed)
        assert len(packed) <= limit
        assert sum(bar.attempts for bar in record.timeline) == record.attempts == 50_000
        assert len({(bar.worker, bar.slot) for bar in record.timeline}) == 64
        assert any(bar.task == 31_337 and bar.attempts == 1 for bar in record.timeline)
        assert (record.partitions[0].largest, record.partitions[0].largest_task) == (10**9, 47_001)
        assert record.errors[0].attempt == "0-map-0-0"
        assert sum(node.failed for node in record.nodes) == 100


def test_endless_names_and_rounds_are_bounded():
    rng = random.Random(0)

    def name():
        return base64.b64encode(rng.randbytes(180)).decode()

    history = history_of(
        ended(
            n,
            kind=Kind.REDUCE,
            round=n,
            worker=n,
            node=name(),
            datanodes={name(): -5, name(): 2**63 - 1},
            stats={Stat.SHUFFLE_BYTES: -1},
        )
        for n in range(1500)
    )

    kept = history.snapshot()
    assert len(kept.nodes) == len(kept.datanodes) == limits.MAX_HOSTS
    assert [sizes.round for sizes in kept.partitions] == list(range(1492, 1500))
    assert min(served.bytes for served in kept.datanodes) == 0
    assert len(summary_of(history)) <= 24 * KIB


def test_errors_with_one_cause_are_counted_together():
    errors = [f"the mapper raised ValueError: bad {n} in '{n:x}'" for n in range(100)]
    history = history_of(ended(0, error=error) for error in [*errors, "the disk is full"])

    assert [(error.message, error.attempts) for error in history.snapshot().errors] == [
        (errors[0], 100),
        ("the disk is full", 1),
    ]


def test_errors_from_different_lines_are_kept_apart_and_other_values_are_named():
    def key_error(name, line):
        return f"the mapper raised KeyError: '{name}'\n  File \"job.py\", line {line}, in mapper"

    raised = [key_error("price", 3), key_error("tax", 5), key_error("fee", 5), key_error("tax", 5)]
    record = unpack(summary_of(history_of(ended(0, error=error) for error in raised)))

    assert [(error.message, error.attempts, error.variants) for error in record.errors] == [
        (raised[0], 1, ()),
        (raised[1], 3, ("the mapper raised KeyError: 'fee'",)),
    ]


def test_repeats_of_lost_work_are_marked_also_by_the_next_operator():
    lost = history_of([*map(ended, range(5)), ended(5, verdict=Verdict.LOST), ended(6, error="no")])
    history = history_of([])
    history.restore(unpack(summary_of(lost)))
    history.record(ended(4))  # It is reported again.
    for task in range(8):
        history.record(ended(task, worker=1, start=2, number=1))
    history.record(ended(7, worker=2, number=2, verdict=Verdict.REVOKED))
    history.record(ended(0, round=1))

    assert [bar.task for bar in history.snapshot().timeline if bar.redone] == [0, 1, 2, 3, 4, 5]


def test_a_later_release_may_add_fields_but_not_change_the_version():
    document = {"version": 1, "more": 1, "datanodes": [{"datanode": "a", "bytes": 1, "more": 2}]}

    assert read_record(document).datanodes == (("a", 1),)
    with pytest.raises(ValueError, match="version 2"):
        read_record(document | {"version": 2})
