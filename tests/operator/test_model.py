import random
from pathlib import Path

import pytest

from podreduce.model.attempts import pack_attempts, unpack_attempts
from podreduce.model.paths import anchored
from podreduce.model.quantity import parse_quantity
from podreduce.model.reports import MAX_TASKS
from podreduce.model.spec.output import OutputSpec


def test_attempts_pack_into_ranges():
    numbers = dict.fromkeys(range(21), 0) | {8: 1, 30: 2, 31: 2}
    assert pack_attempts(numbers) == "0-7,8@1,9-20,30-31@2"


def test_packing_loses_nothing():
    rng = random.Random(0)
    for _ in range(200):
        numbers = {
            rng.randrange(40): rng.choice((0, 0, 0, 1, 12)) for _ in range(rng.randrange(60))
        }
        assert unpack_attempts(pack_attempts(numbers)) == numbers


@pytest.mark.parametrize(("share", "restarts"), [(0.5, 0), (1, 10)])
def test_the_most_tasks_fit_in_an_object_however_they_are_scattered(share, restarts):
    rng = random.Random(0)
    numbers = {t: rng.randint(0, restarts) for t in range(MAX_TASKS) if rng.random() < share}
    packed = pack_attempts(numbers)
    assert len(packed) < 200_000
    assert unpack_attempts(f"{packed},{MAX_TASKS}@3") == numbers | {MAX_TASKS: 3}


@pytest.mark.parametrize(
    ("text", "number"), [(1, 1), ("64Mi", 2**26), ("1.5k", 1500), ("500m", 0.5), (".5Gi", 2**29)]
)
def test_quantities(text, number):
    assert parse_quantity(text) == number


@pytest.mark.parametrize("text", ["0", "-1", "64MB", "", "1 Gi", True])
def test_what_is_not_a_quantity_is_refused(text):
    with pytest.raises(ValueError, match="not a positive quantity"):
        parse_quantity(text)


def test_a_name_that_starts_with_a_tilde_and_is_no_home_is_a_relative_path():
    assert anchored(Path("/here"), OutputSpec(path="~$notes")).path == "/here/~$notes"
