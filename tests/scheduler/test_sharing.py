import random

from podreduce.model.quantity import GIB, MIB
from podreduce.model.slots import size_slots
from podreduce_operator.scheduler.sharing import Demand, share


def demand(namespace="a", wanted=100, held=0, priority=0):
    return Demand(namespace, priority, "", wanted, held)


def settle(demands, budget, headroom=0):
    for _ in range(5):
        granted = share(demands, budget, headroom)
        demands = {job: each._replace(held=granted[job]) for job, each in demands.items()}
    return granted


def test_namespaces_share_evenly_however_many_jobs_they_have():
    demands = {"a1": demand("a"), "a2": demand("a"), "a3": demand("a"), "b": demand("b")}
    assert settle(demands, 12) == {"a1": 2, "a2": 2, "a3": 2, "b": 6}


def test_what_one_does_not_want_goes_to_the_others():
    assert settle({"a": demand("a", wanted=2), "b": demand("b")}, 10) == {"a": 2, "b": 8}


def test_priority_decides_within_a_namespace_only():
    demands = {"low": demand(), "high": demand(priority=9), "other": demand("b", priority=-9)}
    assert settle(demands, 10) == {"low": 1, "high": 4, "other": 5}


def test_headroom_is_there_at_once_for_a_new_job():
    assert settle({"large": demand()}, 10, headroom=1) == {"large": 9}
    assert share({"large": demand(held=9), "new": demand(wanted=1)}, 10, 1)["new"] == 1


def test_a_worker_is_granted_only_once_its_last_owner_has_let_it_go():
    assert share({"a": demand(held=4), "b": demand("b")}, 4, 0) == {"a": 2, "b": 0}
    assert share({"a": demand(held=3), "b": demand("b")}, 4, 0) == {"a": 2, "b": 1}


def test_the_budget_is_never_exceeded_and_never_idle():
    rng = random.Random(0)
    for _ in range(500):
        budget, demands = rng.randint(1, 12), {}
        for job in range(rng.randint(1, 8)):
            held = rng.randint(0, budget - sum(each.held for each in demands.values()))
            demands[job] = demand(rng.choice("abc"), rng.randint(1, 9), held, rng.randint(0, 2))
        granted = share(demands, budget, rng.randint(0, 2))
        assert sum(max(granted[job], each.held) for job, each in demands.items()) <= budget
        assert all(granted[job] for job, each in demands.items() if each.held)
        assert any(granted.values())


def test_slots_follow_the_cpus_as_far_as_the_memory_goes():
    unset = {"slots": None, "slot_memory": None}
    assert size_slots(cpus=4, memory=4 * GIB, **unset) == (4, 992 * MIB, 1)
    assert size_slots(cpus=8, memory=1 * GIB, **unset).slots == 3
    assert size_slots(cpus=0.1, memory=1 * GIB, **unset).slots == 1


def test_a_huge_machine_gets_no_more_slots_than_a_report_can_hold():
    assert size_slots(cpus=384, memory=768 * GIB, slots=None, slot_memory=None).slots == 256
