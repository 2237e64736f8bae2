"""Whole jobs against a real S3 server."""

import gzip
import itertools
import os
import threading
import time
import uuid
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow.dataset as ds
import pytest

from podreduce.model.errors import JobError, StorageError
from podreduce.model.quantity import MIB
from podreduce.model.spec.job import JobSpec
from podreduce.storage import Storage
from podreduce.storage.s3 import client
from podreduce.storage.s3.filesystem import S3FileSystem
from podreduce.storage.s3.streams import PIECE_BYTES, PIECES_IN_FLIGHT
from podreduce.testing.driver import Driver
from tests.services.command import COUNT, run_command
from tests.services.seaweed import REGION, client_of, place_in, staged, storage_at
from tests.storage.jobs import Killed, Place, markers
from tests.storage.test_decided_commits import assert_a_killed_commit_is_repeated
from tests.storage.test_outputs import assert_whole_files_are_put
from tests.storage.test_verified_commits import assert_damage_is_refused, remove, shorten

REFUSALS = {"SlowDown": 503, "NoSuchBucket": 404, "InternalError": 200, "PermanentRedirect": 301}


@pytest.fixture
def place(endpoint, tmp_path):
    return place_in(endpoint, tmp_path.name)


@pytest.fixture
def spec_of(endpoint, place):
    def spec(output=(), **fields):
        return {
            "inputs": [{"path": f"{place.url}/in"}],
            "output": {"path": place.output, **dict(output)},
            "s3": {"endpoint": endpoint, "region": REGION},
            **COUNT | fields,
        }

    return spec


@pytest.fixture
def run(spec_of, tmp_path):
    numbers = itertools.count()

    def run_job(output=(), **fields):
        spec = JobSpec.model_validate(spec_of(output, **fields))
        Driver(spec, tmp_path / str(next(numbers)), 256 * MIB).run_to_output()

    return run_job


def lines_of(place):
    parts = (text for path, text in place.published().items() if "part-" in path)
    return sorted("".join(parts).splitlines())


class Proxy(BaseHTTPRequestHandler):
    """Passes requests on, unless the server's `fault` names one or gives a status and a body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body, fault = self.read_body(), self.server.fault(self)
        if fault in REFUSALS:
            refusal = f"<Error><Code>{fault}</Code><Message>Refused</Message></Error>".encode()
            self.answer(
                REFUSALS[fault], [("Content-Length", len(refusal)), *self.server.headers], refusal
            )
            return
        if isinstance(fault, tuple):
            self.answer(fault[0], [("Content-Length", len(fault[1]))], fault[1])
            return
        response, content = self.pass_on(body)
        headers = [pair for pair in response.getheaders() if pair[0] != "Transfer-Encoding"]
        if not response.getheader("Content-Length"):
            headers.append(("Content-Length", len(content)))
        self.answer(response.status, headers, content[:-1] if fault == "cut" else content)
        self.close_connection = fault == "cut"

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def pass_on(self, body=b""):
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            return response, response.read()

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body, size = b"", None
        while size != 0:
            line = self.rfile.readline()
            size = int(line, 16)
            body += line + self.rfile.read(size + 2)
        return body

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


@pytest.fixture
def proxy(endpoint):
    class Server(ThreadingHTTPServer):
        request_queue_size = 64
        headers = ()

    with Server(("127.0.0.1", 0), Proxy) as server:
        server.upstream = endpoint.removeprefix("http://")
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_command_runs_two_steps_over_odd_names(place, spec_of, tmp_path):
    names = ("a b", "50%", "%41", "x#y?z", "é日本", "a+b&c=d", "deep/er")
    place.put({f"in/{name}": "a\nb\n" for name in (*names, "_SUCCESS", "_temporary/x")})
    place.filesystem.write_bytes(f"{place.url}/in/packed.gz", gzip.compress(b"a\n"))
    inputs = [{"path": f"{place.url}/i?".replace("s3://", "s3a://")}]
    spec = spec_of(inputs=inputs, steps=[*COUNT["steps"], {"reducer": {"aggregate": "sum"}}])
    done = run_command(spec, tmp_path)
    assert done.returncode == 0, done.stderr
    assert (lines_of(place), staged(place)) == (["a\t8", "b\t7"], [])
    assert "_SUCCESS" in place.published()


@pytest.mark.parametrize("form", ["text", "csv", "jsonl", "parquet"])
def test_each_format_is_written_and_read_back(place, run, form):
    place.put({"in": "a\nb\na\n"})
    run({"path": f"{place.url}/counts", "format": form})
    fields = "row.split('\\t')" if form == "text" else "row['key'], row['value']"
    inputs = [{"path": f"{place.url}/counts", "format": form}]
    run(inputs=inputs, code=f"def mapper(_, row):\n    yield tuple(({fields}))", steps=[])
    assert (lines_of(place), staged(place)) == (["a\t2", "b\t1"], [])


def test_overwrite_replaces_only_the_partitions_written(place, run, endpoint):
    output = {"format": "parquet", "columns": ["day", "n"], "partitionBy": ["day"]}
    code = "import json\ndef mapper(_, line):\n    yield line[:3], json.loads(line[4:])"
    place.put({"in": "mon 1.5\nt/% 2.5\nt/% 3.5\n"})
    run(output, code=code, steps=[], splitSize=1)
    place.put({"in": "t/% 4\nwed null\nwed 0.5\n"})
    with pytest.raises(JobError, match="already exists"):
        run(output, code=code, steps=[])
    run(output | {"overwrite": True}, code=code, steps=[], splitSize=1)
    path = place.output.removeprefix("s3://")
    table = ds.dataset(path, filesystem=client_of(endpoint), partitioning="hive")
    assert len({part.physical_schema for part in table.get_fragments()}) == 1
    assert table.to_table().to_pydict() == {
        "day": ["mon", "t/%", "wed", "wed"],
        "n": [1.5, 4.0, None, 0.5],
    }


def test_a_listing_of_several_pages_is_whole(place, run):
    urls = [f"{place.url}/in/{number:04}" for number in range(1005)]
    place.filesystem.each(lambda url: place.filesystem.write_bytes(url, url[-1:].encode()), urls)
    assert len(place.filesystem.children(f"{place.url}/in")) == len(urls)
    run()
    assert lines_of(place) == [f"{digit}\t{100 + (digit < 5)}" for digit in range(10)]


def test_a_file_of_several_uploads_and_fetches_is_exact(place, endpoint):
    data, url = os.urandom(21 * MIB + 1), f"{place.url}/large"
    with place.filesystem.create(url) as file:
        for start in range(0, len(data), 700_000):
            file.write(data[start : start + 700_000])
    place.filesystem.copy(url, f"{url}.gz")
    with place.filesystem.open(place.filesystem.status(f"{url}.gz"), 5, 9 * MIB) as reader:
        assert b"".join(iter(lambda: reader.read(3_000_000), b"")) == data[5:]


def test_an_abandoned_small_file_never_appears(place):
    with suppress(Killed), place.filesystem.create(f"{place.url}/claim") as file:
        file.write(b"half")
        raise Killed
    assert not place.files()


def test_a_killed_commit_is_finished_and_a_dead_job_is_swept(place, monkeypatch):
    def kill_at_the_second_part(source, target, copy=place.filesystem.copy):
        if target.endswith("part-00001"):
            raise Killed
        copy(source, target)

    parts = {"part-00000": "a", "part-00001": "b"}
    place.put({f"out/part-0000{number}": "old" for number in range(3)} | {"out/_SUCCESS": ""})
    dead = place.job("dead", parts, overwrite=True)
    dead.staging().renew()
    with pytest.raises(JobError, match="another job"):
        place.job("a", overwrite=True).start()
    monkeypatch.setattr("podreduce.storage.staging.claims.LEASE_SECONDS", -1)
    job = place.job("a", parts, overwrite=True)
    dead.staging().renew()
    with pytest.raises(JobError, match="another job claimed"):
        dead.commit()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(place.filesystem, "copy", kill_at_the_second_part)
        job.commit()
    assert "_SUCCESS" not in place.published()
    for number in (1, 2):
        job.commit(number)
        assert (place.published(), staged(place)) == (parts | markers("a"), [])


@pytest.mark.parametrize("content", ["", "short", "9876543210", "much longer than it was", None])
def test_an_input_that_changes_is_named(place, endpoint, content):
    place.put({"in": "0123456789"})
    storage = storage_at(endpoint)
    [file] = storage.find(f"{place.url}/in")
    with storage.open(file, 0, 6) as reader:
        assert reader.read(6) == b"012345"
        place.filesystem.delete(file.url) if content is None else place.put({"in": content})
        for read in (reader.read, storage.open(file).read):
            with pytest.raises(JobError, match=r"/in (changed|was removed) while the job"):
                read()


def test_a_body_that_is_cut_short_is_an_error(place, proxy):
    place.put({"in": "0123456789"})
    proxy.fault = lambda request: request.command == "GET" and "cut"
    storage = storage_at(proxy.url, patience=0.1)
    with pytest.raises(StorageError, match="/in"):
        storage.open(*storage.find(f"{place.url}/in")).read()


def test_every_kind_of_request_is_retried_when_throttled(place, run, proxy):
    throttled = set()

    def throttle_each_once(request):
        unsigned = (request.command, request.path.partition("X-Amz")[0])
        is_first = unsigned not in throttled
        throttled.add(unsigned)
        return is_first and "SlowDown"

    place.put({"in": "a\nb\na\n", "out/part-00007": "old", "out/_SUCCESS": ""})
    proxy.fault = throttle_each_once
    run({"overwrite": True}, s3={"endpoint": proxy.url, "region": REGION})
    assert (lines_of(place), staged(place)) == (["a\t2", "b\t1"], [])
    assert {method for method, _ in throttled} == {"GET", "HEAD", "PUT", "DELETE"}


def test_a_delete_that_is_held_up_stops_once_it_is_no_longer_wanted(place, proxy):
    place.put({"part": "a later job's", "witness": ""})
    refused = []

    def refuse_three_deletes(request):
        if request.command != "DELETE" or len(refused) == 3:
            return None
        refused.append(request.path)
        place.filesystem.delete(f"{place.url}/witness")
        return "SlowDown"

    proxy.fault = refuse_three_deletes
    store = storage_at(proxy.url, patience=120).filesystem(place.url)
    store.delete_if(f"{place.url}/part", lambda: bool(store.status(f"{place.url}/witness")))
    assert list(place.files()) == ["part"]


@pytest.mark.parametrize("form", ["text", "csv"])
def test_a_part_too_large_to_copy_goes_on_in_more_files(place, run, monkeypatch, form):
    monkeypatch.setattr(S3FileSystem, "largest_part", 6 * MIB)
    lines = [f"{number:01000}" for number in range(10_000)]
    place.put({"in": "\n".join(lines)})
    output = {"format": form, "columns": ["n"]} | (
        {"csv": {"header": False}} if form == "csv" else {}
    )
    run(output, code="def mapper(_, line): yield None, line", steps=[], splitSize="1Gi")
    parts = [text for path, text in sorted(place.published().items()) if "part-00000" in path]
    assert len(parts) > 1
    assert "".join(parts).split() == lines


def test_a_part_that_cannot_be_copied_leaves_the_old_output(place, monkeypatch):
    place.job("old", {"part-00000": "old"}).commit()
    monkeypatch.setattr(S3FileSystem, "largest_part", 1024)
    with pytest.raises(JobError, match="use more reducers"):
        place.job("a", {"part-00000": "x" * 1025}, overwrite=True).commit()
    assert place.published() == {"part-00000": "old"} | markers("old")


def test_a_writer_waits_for_a_slow_store(place, proxy):
    pieces = []
    proxy.fault = lambda request: "partNumber" in request.path and pieces.append(request.path)
    with storage_at(proxy.url).filesystem(place.url).create(f"{place.url}/large") as file:
        file.write(bytes(PIECE_BYTES * (PIECES_IN_FLIGHT + 1)))
        assert pieces


def test_an_error_under_status_200_is_no_success(place, proxy):
    refused = set()

    def refuse_once(request):
        is_copy = "x-amz-copy-source" in request.headers
        is_completion = request.command == "POST" and "uploadId" in request.path
        if (is_copy or is_completion) and request.command not in refused:
            refused.add(request.command)
            return "InternalError"
        return None

    proxy.fault, data = refuse_once, os.urandom(11 * MIB)
    store = storage_at(proxy.url).filesystem(place.url)
    store.write_bytes(f"{place.url}/staged", data)
    store.copy(f"{place.url}/staged", f"{place.url}/part")
    assert refused == {"POST", "PUT"}
    assert store.read_bytes(f"{place.url}/part") == data


def test_a_bucket_in_another_region_is_named(place, proxy):
    proxy.fault, proxy.headers = (
        lambda _: "PermanentRedirect",
        [("x-amz-bucket-region", "eu-west-1")],
    )
    with pytest.raises(JobError, match=r"set s3\.region to eu-west-1"):
        storage_at(proxy.url).find(f"{place.url}/in")


def listing_page(fields):
    return 200, f"<ListBucketResult>{fields}</ListBucketResult>".encode()


def test_an_empty_page_does_not_end_a_listing(place, run, proxy):
    first_pages = {}

    def begin_with_an_empty_page(request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        if "list-type" in query and "continuation-token" not in query:
            token = uuid.uuid4().hex
            first_pages[token] = (200, request.pass_on()[1])
            following = f"<NextContinuationToken>{token}</NextContinuationToken>"
            return listing_page(f"<IsTruncated>true</IsTruncated>{following}")
        return first_pages.get(query.get("continuation-token"))

    place.put({"in/a/part": "a\n", "in/b/part": "b\n", "out/part-00007": "old"})
    proxy.fault = begin_with_an_empty_page
    job = {"s3": {"endpoint": proxy.url}, "inputs": [{"path": f"{place.url}/in/*/part"}]}
    with pytest.raises(JobError, match="already exists"):
        run(**job)
    run({"overwrite": True}, **job)
    assert (lines_of(place), staged(place)) == (["a\t1", "b\t1"], [])


@pytest.mark.parametrize(
    "answer",
    [
        listing_page("<IsTruncated>true</IsTruncated>"),
        (200, b""),
        (200, b"<html>Please log in</html>"),
        (404, b"<html>No such route</html>"),
    ],
    ids=["no next page", "no body", "another page", "not found"],
)
def test_an_answer_that_is_no_whole_listing_is_not_absence(place, proxy, answer):
    place.put({"in/part": "a"})
    proxy.fault = lambda request: "list-type" in request.path and answer
    store = storage_at(proxy.url, patience=0.1).filesystem(place.url)
    for ask in (store.status, store.children, store.walk):
        with pytest.raises(StorageError, match="listing"):
            ask(f"{place.url}/in")


def test_a_missing_key_may_be_answered_with_403(place, run, proxy):
    """As Amazon S3 does for a user who may list only some prefixes."""

    def deny_missing_keys(request):
        key = unquote(urlsplit(request.path).path)
        found = request.command == "HEAD" and place.filesystem.status(f"s3:/{key}")
        return request.command == "HEAD" and (not found or found.is_folder) and (403, b"")

    place.put({"in/a/part": "a\n", "in/b/other": "b\n", "out/part-00007": "old"})
    proxy.fault = deny_missing_keys
    inputs = [{"path": f"{place.url}/in/*/part"}]
    run({"overwrite": True}, s3={"endpoint": proxy.url}, inputs=inputs)
    assert (lines_of(place), staged(place)) == (["a\t1"], [])


def test_a_folder_that_is_really_empty_is_read_and_one_that_is_gone_is_not(place, endpoint):
    client_of(endpoint).create_dir(f"{place.url}/in/empty".removeprefix("s3://"))
    for pattern in ("in", "in/empty", "in/*"):
        assert storage_at(endpoint).find(f"{place.url}/{pattern}") == []
    for ask in (place.filesystem.list_folder, place.filesystem.walk):
        with pytest.raises(JobError, match="/in/gone was removed"):
            ask(f"{place.url}/in/gone")


def test_a_slow_copy_gets_its_time_and_counts_as_progress(place, proxy, monkeypatch):
    copies, pulses = [], []

    def delay_the_parts_copy(request):
        if "x-amz-copy-source" in request.headers and request.path.endswith("/part-00000"):
            copies.append(len(pulses))
            time.sleep(3)
            copies.append(len(pulses))

    monkeypatch.setattr(client, "SILENCE_SECONDS", 2)
    monkeypatch.setattr(client, "PULSE_SECONDS", 0.1)
    proxy.fault = delay_the_parts_copy
    store = storage_at(proxy.url, pulse=lambda: pulses.append(1)).filesystem(place.url)
    Place(store, place.url).job("a", {"part-00000": "a"}).commit()
    assert place.published() == {"part-00000": "a"} | markers("a")
    [at_start, at_end] = copies
    assert at_end > at_start + 5


def test_uploads_carry_an_md5_and_no_newer_checksum(place, proxy):
    sent = []
    proxy.fault = lambda request: sent.append((request.command, str(request.headers).lower()))
    store = storage_at(proxy.url).filesystem(place.url)
    for size in (1, PIECE_BYTES + 1):
        store.write_bytes(f"{place.url}/{size}", bytes(size))
    assert ["content-md5" in headers for method, headers in sent if method == "PUT"] == [True] * 3
    assert not any(word in text for _, text in sent for word in ("checksum", "trailer", "chunked"))


def test_an_abandoned_large_file_never_appears(place, proxy):
    sent = []
    proxy.fault = lambda request: sent.append((request.command, "uploadId" in request.path))
    store = storage_at(proxy.url).filesystem(place.url)
    with suppress(Killed), store.create(f"{place.url}/part") as file:
        file.write(bytes(PIECE_BYTES + 1))
        raise Killed
    assert (place.files(), sent[-1]) == ({}, ("DELETE", True))


@pytest.mark.parametrize("damage", [remove, shorten])
def test_a_damaged_staged_part_leaves_the_old_output(place, damage):
    assert_damage_is_refused(place, damage)


def test_a_whole_file_is_put_once_or_replaced(place):
    assert_whole_files_are_put(place)


def test_a_killed_commit_of_an_append_and_a_new_output_is_repeated(place):
    places = (Place(place.filesystem, f"{place.url}/{number}") for number in itertools.count())
    assert_a_killed_commit_is_repeated(places.__next__, ["added", "fresh"], stride=65)


def test_a_wrong_credential_fails_the_job_in_words(place, spec_of, tmp_path):
    place.put({"in": "a\n"})
    done = run_command(spec_of(), tmp_path, AWS_SECRET_ACCESS_KEY="hunter2")
    assert done.returncode == 1
    assert "check the credentials" in " ".join(done.stderr.split())
    assert "hunter2" not in done.stderr
    assert list(place.files()) == ["in"]


def test_credentials_that_were_out_of_reach_are_looked_for_again(place, proxy, monkeypatch):
    place.put({"in": "a"})
    proxy.fault = lambda _: None
    with monkeypatch.context() as patch:
        patch.setattr("botocore.session.Session.get_credentials", lambda session: None)
        anonymous = storage_at(proxy.url).filesystem(place.url)
        assert not anonymous._client.connection.credentials
    assert anonymous.read_bytes(f"{place.url}/in") == b"a"


def test_an_endpoint_that_is_no_url_is_named(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:9")
    with pytest.raises(JobError, match=r"Invalid endpoint: 127\.0\.0\.1:9"):
        Storage().find("s3://bucket/in")


def test_a_missing_bucket_is_named(place, run, proxy):
    place.put({"in": "a\n"})
    # SeaweedFS would make the bucket, where Amazon refuses the write.
    proxy.fault = lambda request: request.command == "PUT" and "NoSuchBucket"
    with pytest.raises(JobError, match=r"s3://no-such-bucket/in.* does not exist"):
        run(inputs=[{"path": "s3://no-such-bucket/in"}])
    with pytest.raises(JobError, match=r"s3://no-such-bucket/.*the bucket does not exist"):
        run({"path": "s3://no-such-bucket/out"}, s3={"endpoint": proxy.url, "region": REGION})
