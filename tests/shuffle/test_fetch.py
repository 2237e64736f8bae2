import socket
import subprocess
import sys
import threading
from contextlib import closing

import pyarrow as pa
import pytest

from podreduce.model.errors import FetchError
from podreduce.model.reports import Phase
from podreduce.records.shape import pairs
from podreduce.shuffle import fetch
from podreduce.shuffle.client import Call
from podreduce.shuffle.protocol import END, Request, encode, token_line
from podreduce.shuffle.server import ShuffleServer


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(fetch, "_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(fetch, "_LOOK_AROUND_SECONDS", 0.001)


def finish_map(worker, task, value, number=0):
    output = worker.write(task, [pairs(pa.array([task]), pa.array([value]))], number=number)
    worker.accept(task, number)
    return output


def values(fetcher):
    return sorted(value for batch in fetcher for value in batch["value"].to_pylist())


def test_only_the_accepted_attempt_is_served(new_worker):
    near, far = new_worker(), new_worker()
    far.write(0, [pairs(pa.array([0]), pa.array(["not accepted"]))])
    output = finish_map(far, 0, "accepted", number=1)
    fetcher = near.fetcher(1, sources=lambda: [far.address])
    assert values(fetcher) == ["accepted"]
    assert (fetcher.records, fetcher.bytes, fetcher.digest) == (1, output.bytes, output.digest)
    assert fetcher.tags == {"map 0"}


def test_a_map_that_two_workers_offer_is_read_once(new_worker):
    near, far = new_worker(), new_worker()
    finish_map(near, 0, "a")
    finish_map(far, 0, "a", number=1)
    finish_map(far, 1, "b")
    assert values(near.fetcher(2, sources=lambda: [far.address])) == ["a", "b"]


def test_maps_are_read_as_they_finish_on_workers_that_come_later(new_worker):
    near, far, sources, pulses = new_worker(), new_worker(), [], []

    def pulse(*said):
        pulses.append(said)
        if pulses.count((Phase.COPY, 0.5)) == 5 and not sources:
            sources.append(far.address)
            threading.Timer(0.02, finish_map, [far, 1, "late"]).start()

    finish_map(near, 0, "early")
    fetcher = near.fetcher(2, sources=lambda: sources, pulse=pulse)
    assert [batch["value"].to_pylist() for batch in fetcher] == [["early"], ["late"]]


def test_another_rounds_outputs_are_not_served(new_worker):
    near = new_worker()
    near.write(0, [pairs(pa.array([0]), pa.array(["stale"]))])
    near.server.offer(1, {0: 0})
    threading.Timer(0.05, finish_map, [near, 0, "fresh", 1]).start()
    assert values(near.fetcher(1)) == ["fresh"]


def test_more_sources_than_calls_and_maps_without_output(new_worker):
    near, others = new_worker(), [new_worker() for _ in range(12)]
    for task in range(120):
        finish_map(others[task % 12], task, task)
    others[0].write(120, [])
    others[0].accept(120)
    assert values(near.fetcher(121, sources=lambda: [o.address for o in others])) == [*range(120)]


def test_a_request_lists_only_the_maps_that_came_from_its_source(new_worker, monkeypatch):
    near, far, late, listed = new_worker(), new_worker(), new_worker(), {}
    for task, worker in enumerate([near, far, far]):
        finish_map(worker, task, task)

    def call(address, token, request, scratch):
        listed[address] = request.have
        if listed.get(far.address) == "1-2" and not late.accepted:
            finish_map(late, 3, 3)
        return Call(address, token, request, scratch)

    monkeypatch.setattr(fetch, "Call", call)
    assert values(near.fetcher(4, sources=lambda: [far.address, late.address])) == [0, 1, 2, 3]
    assert listed[late.address] == ""


def test_a_dead_source_is_named(new_worker):
    near, far = new_worker(), new_worker()
    far.server.close()
    with pytest.raises(FetchError, match="Connection refused") as raised:
        values(near.fetcher(1, sources=lambda: [far.address], patience=0.02))
    assert raised.value.source == far.address


def test_a_source_that_dies_midway_leaves_no_records_behind(new_worker):
    near, far = new_worker(), new_worker()
    rows = [pairs(pa.array([0]), pa.array([letter * 5000])) for letter in "abc"]
    far.write(0, rows, memory=2**12)
    far.accept(0)
    relay = socket.create_server(("127.0.0.1", 0))
    sources = [f"127.0.0.1:{relay.getsockname()[1]}"]

    def pass_on_two_of_three_frames():
        server = socket.create_connection(("127.0.0.1", far.server.port))
        with relay, server, relay.accept()[0] as reducer:
            server.sendall(reducer.recv(4096))
            reducer.sendall(server.recv(12_000, socket.MSG_WAITALL))
        finish_map(near, 0, "from the second attempt", number=1)
        sources.clear()

    threading.Thread(target=pass_on_two_of_three_frames).start()
    assert values(near.fetcher(1, sources=lambda: list(sources))) == ["from the second attempt"]


def test_another_jobs_reducer_is_refused(new_worker):
    worker = new_worker()
    finish_map(worker, 0, "private")
    worker.shuffle_token = "another job's token"
    with pytest.raises(FetchError, match="the shuffle token is not this job's"):
        values(worker.fetcher(1, patience=0))


@pytest.mark.parametrize(
    ("meant_for", "is_served"), [("127.0.0.2", True), ("127.0.0.1", True), ("127.0.0.3", False)]
)
def test_a_token_that_was_sent_to_another_address_is_refused(tmp_path, meant_for, is_served):
    with (
        closing(ShuffleServer(tmp_path, "token", "127.0.0.2")) as server,
        socket.create_connection(("127.0.0.2", server.port)) as link,
    ):
        link.sendall(token_line("token", meant_for) + encode(Request(0, 0, "", 0, False)))
        assert (link.recv(999) == END) == is_served


@pytest.mark.parametrize("is_own", [True, False])
def test_no_damaged_byte_goes_unnoticed(is_own, new_worker):
    near = new_worker()
    holder = near if is_own else new_worker()
    sources = [] if is_own else [holder.address]
    finish_map(holder, 0, "value")
    whole = holder.path(0).read_bytes()
    places = [*range(0, len(whole) - 80, 37), *range(len(whole) - 80, len(whole), 3)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places]
    for damaged in [*flipped, whole[:-1], b""]:
        holder.path(0).write_bytes(damaged)
        with pytest.raises(FetchError, match="0-map-0-0") as raised:
            values(near.fetcher(1, sources=lambda: sources, patience=0))
        assert raised.value.source == "".join(sources)


def test_a_missing_file_is_named(new_worker):
    near = new_worker()
    near.accept(0)
    with pytest.raises(FetchError, match="the output of 0-map-0-0 is lost: it is missing"):
        values(near.fetcher(1, patience=0))


def test_the_server_loads_no_arrow():
    program = "import sys, podreduce.shuffle.server; print({'pyarrow', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_an_output_that_its_source_calls_lost_is_not_waited_for(new_worker):
    near, far = new_worker(), new_worker()
    far.accept(0)
    with pytest.raises(FetchError, match="is lost"):
        values(near.fetcher(1, sources=lambda: [far.address], patience=float("inf")))
