"""The HDFS client against mock servers, for what real ones can't be made to do on cue."""

import http.client
import json
import socket
from functools import partial
from itertools import count
from urllib.parse import unquote, unquote_plus

import pytest

from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.spec.output import OutputSpec
from podreduce.model.totals import Stat
from podreduce.storage import Staging, Storage, StorageContext
from podreduce.storage.context import FileOffset
from podreduce.storage.webhdfs import configuration, datanodes, escaping, namenode, reader, writer
from podreduce.storage.webhdfs.configuration import Configuration
from tests.storage import webhdfs_mock as mock
from tests.storage.webhdfs_mock import DATA

HERE, ELSEWHERE = "127.0.0.1", "127.0.0.2"


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    monkeypatch.setattr(datanodes, "_failed_at", {})
    monkeypatch.setattr(escaping, "_decodes_twice", {})
    monkeypatch.setattr(reader, "SILENCE_SECONDS", (0.3, 5, 5))
    monkeypatch.setattr(reader, "PAUSE_SECONDS", (0, 0, 0))
    servers = []

    def start(behave, host=HERE):
        servers.append(mock.Server(behave, host))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
    namenode.shared_namenode.cache_clear()


def connect(server, **context):
    url = f"webhdfs://{server.address}/file"
    return Storage(context=StorageContext(local_datanodes=frozenset({HERE}), **context)).filesystem(
        url
    ), url


def read(server):
    files, url = connect(server)
    with files.open(files.status(url)) as opened:
        return opened.read(), files.context.traffic.stats


def test_the_nodes_own_replica_is_read(serve):
    near, far = serve(mock.datanode), serve(mock.datanode, ELSEWHERE)
    data, stats = read(serve(mock.namenode(far, near)))
    assert (data, stats[Stat.LOCAL_BYTES], far.requests) == (DATA, len(DATA), [])


@pytest.mark.parametrize("fault", [mock.short_datanode, mock.silent_datanode])
def test_a_failing_datanode_means_another_replica(serve, fault):
    near, far = serve(fault), serve(mock.datanode, ELSEWHERE)
    data, stats = read(serve(mock.namenode(near, far)))
    assert (data, stats[Stat.REMOTE_BYTES], len(near.requests)) == (DATA, len(DATA), 1)


def test_a_stream_that_breaks_is_taken_up_at_the_same_datanode(serve):
    def hang_up_early(request):
        request.reply(200, request.wanted()[:4000], **{"Content-Length": len(request.wanted())})
        request.close_connection = True

    near, far = serve(hang_up_early), serve(mock.datanode, ELSEWHERE)
    assert read(serve(mock.namenode(near, far)))[0] == DATA
    assert [request["offset"] for request in near.requests] == ["0", "4000", "8000"]


def test_a_short_read_is_never_the_end_of_the_file(serve):
    with pytest.raises(StorageError, match=r"/file can't be read at byte 0: .* is truncated"):
        read(serve(mock.namenode(serve(mock.short_datanode))))


@pytest.mark.parametrize("block", [{"locations": []}, {"isCorrupt": True}])
def test_a_missing_block_is_an_error_by_name(serve, block):
    with pytest.raises(StorageError, match="/file can't be read at byte 0: that block is missing"):
        read(serve(mock.namenode(serve(mock.datanode), **block)))


@pytest.mark.parametrize(
    "answer_create",
    [
        pytest.param(lambda request, url: request.reply(200, {"Location": url}), id="current"),
        pytest.param(lambda request, url: request.reply(307, Location=url), id="older"),
        pytest.param(lambda request, url: request.reply(403), id="read-only"),
    ],
)
def test_a_gateway_is_for_input_only(serve, answer_create):
    gateway = serve(mock.gateway(answer_create))
    data, stats = read(gateway)
    assert (data, stats[Stat.REMOTE_BYTES]) == (DATA, len(DATA))

    output = OutputSpec(path=f"webhdfs://{gateway.address}/out")
    with pytest.raises(JobError, match="is a gateway") as caught:
        Staging(Storage(), output, "uid").open()
    assert caught.value.reason is Reason.BAD_OUTPUT


def test_a_writer_finds_its_nodes_datanode_through_a_local_block(serve):
    near, far = serve(mock.datanode), serve(mock.datanode, ELSEWHERE)
    server = serve(mock.namenode(near, far))
    files, url = connect(server)
    files.write_bytes(url, b"first")
    files, url = connect(server, local_block=FileOffset(url, 0))
    files.write_bytes(url, b"second")

    assert [request["upload"] for request in far.requests + near.requests] == [b"first", b"second"]
    sent = near.requests[0]
    assert (sent["createparent"], sent["namenoderpcaddress"]) == ("false", "ns")


def test_a_datanode_whose_name_does_not_resolve_is_found_by_address(serve, monkeypatch):
    def resolve(host, *rest, real=socket.getaddrinfo):
        if host != HERE:
            raise socket.gaierror
        return real(host, *rest)

    def behave(request):
        live = json.dumps({"pod:9866": {"infoAddr": datanode.address}})
        suggestion = {"Location": f"http://pod:9864/?{mock.REDIRECT}"}
        request.reply(
            200, suggestion if "op" in request.query else {"beans": [{"LiveNodes": live}]}
        )

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    datanode = serve(mock.datanode)
    files, url = connect(serve(behave))
    files.write_bytes(url, DATA)
    assert datanode.requests[0]["upload"] == DATA


def test_a_refused_upload_is_sent_again(serve):
    def refuse_once(request):
        request.read_upload()
        if len(request.server.requests) == 1:
            request.refuse("SafeModeException")
        else:
            request.reply(201)

    datanode = serve(refuse_once)
    files, url = connect(serve(mock.namenode(datanode)))
    files.write_bytes(url, DATA)
    assert [request["upload"] for request in datanode.requests] == [DATA, DATA]


def test_an_upload_that_may_still_arrive_is_not_sent_again(serve, monkeypatch):
    monkeypatch.setattr(writer, "STALL_SECONDS", 0.2)
    near, far = serve(mock.silent_datanode), serve(mock.datanode, ELSEWHERE)
    files, url = connect(serve(mock.namenode(near, far)))
    files.blocks(files.status(url))
    with pytest.raises(StorageError, match=r"/file can't be written: .* timed out"):
        files.write_bytes(url, b"data")
    assert not far.requests


def test_nothing_is_read_from_an_observer(serve):
    def behave(is_active, request):
        if request.command == "PUT":
            request.refuse(
                "FileNotFoundException" if is_active else "ObserverRetryOnActiveException"
            )
        else:
            request.reply(200, {"isActive": is_active})

    properties = {"dfs.ha.namenodes.ns": "observer,active"}
    for name in ("observer", "active"):
        server = serve(partial(behave, name == "active"))
        properties[f"dfs.namenode.http-address.ns.{name}"] = server.address
    client = namenode.NameNode("hdfs://ns", Configuration(properties), "user", has_keytab=False)
    assert client.call("GET", "/", 60, op="GETFILESTATUS") == {"isActive": True}


@pytest.mark.parametrize("decodings", [1, 2])
def test_a_path_is_escaped_as_often_as_the_server_decodes_it(serve, decodings):
    def behave(request):
        path = unquote(request.path.partition("?")[0])
        path = unquote_plus(path) if decodings == 2 else path
        if path.endswith("/file/t=12%3A00+1"):
            request.reply(200, {"FileStatus": mock.STATUS})
        else:
            request.refuse("FileNotFoundException", f"File does not exist: {path}")

    files, url = connect(serve(behave))
    assert files.status(f"{url}/t=12%3A00+1")
    assert not files.status(f"{url}/t=12%3A00 1")


def test_a_server_whose_decoding_is_unknown_gets_no_path_with_a_plus(serve):
    files, url = connect(serve(lambda request: request.refuse("FileNotFoundException")))
    with pytest.raises(JobError, match=r"/file/a\+b can't be reached safely"):
        files.status(f"{url}/a+b")


@pytest.mark.parametrize("status", [403, 404])
def test_a_proxys_refusal_is_not_absence(serve, status):
    files, url = connect(serve(lambda request: request.reply(status, b"<html>")))
    for ask in (files.status, files.children):
        with pytest.raises((JobError, StorageError), match=r"refused|HTTP 404"):
            ask(url)


def test_a_listing_without_pages_is_checked_against_the_folders_count(serve):
    def behave(request):
        if request.query["op"] == "LISTSTATUS":
            request.reply(
                200, {"FileStatuses": {"FileStatus": [mock.STATUS | {"pathSuffix": "a"}]}}
            )
        elif request.query["op"] == "GETFILESTATUS":
            request.reply(200, {"FileStatus": {"childrenNum": request.server.entries}})
        else:
            request.refuse("UnsupportedOperationException")

    server = serve(behave)
    server.entries = 1
    files, url = connect(server)
    assert [entry.name for _ in range(2) for entry in files.list_folder(url)] == ["a", "a"]
    assert [request["op"] for request in server.requests].count("LISTSTATUS_BATCH") == 1

    server.entries = 2
    with pytest.raises(StorageError, match="has 2 entries, but the server lists only 1"):
        files.list_folder(url)


def test_the_first_default_port_that_answers_is_kept(serve, monkeypatch):
    first, second = (serve(mock.namenode(serve(mock.datanode))) for _ in range(2))
    with socket.create_server((HERE, 0)) as closed:
        ports = (closed.getsockname()[1], first.port, second.port)
    monkeypatch.setitem(configuration._NAMENODE_PORTS, "http", ports)
    files = Storage(context=StorageContext(patience=0.1)).filesystem(
        url := f"hdfs://{HERE}:8020/file"
    )
    assert files.status(url)
    first.behave = lambda request: setattr(request, "close_connection", True)
    with pytest.raises(StorageError, match=f"{first.address} can't be reached"):
        files.status(url)
    assert not second.requests


def test_a_web_server_that_is_not_hdfs_is_named(serve):
    with pytest.raises(JobError, match="not a WebHDFS server"):
        read(serve(lambda request: request.reply(200, b"<html>")))


@pytest.fixture
def kerberized(serve, monkeypatch):
    """A NameNode that asks for a login, and numbers its tokens."""
    numbers = count()

    def behave(request):
        if "Authorization" in request.headers:
            request.reply(200, {"Token": {"urlString": f"secret{next(numbers)}"}})
        elif "delegation" in request.query:
            request.reply(200, {"FileStatus": mock.STATUS})
        else:
            request.reply(401, b"<html>")

    monkeypatch.setattr(namenode, "negotiate", lambda *_, **__: "Negotiate proof")
    return serve(behave)


def test_an_old_token_is_replaced_if_it_can_be(kerberized, monkeypatch):
    def no_ticket(*_, **__):
        raise JobError(Reason.ACCESS_DENIED, "Ticket expired")

    monkeypatch.setattr(namenode, "TOKEN_SECONDS", -1)
    files, url = connect(kerberized)
    files.status(url)
    files.status(url)
    monkeypatch.setattr(namenode, "negotiate", no_ticket)
    files.status(url)
    shown = [r["delegation"] for r in kerberized.requests if "delegation" in r]
    assert shown == ["secret0", "secret1", "secret1"]


def test_a_job_that_debugs_http_prints_no_token(kerberized, monkeypatch, capsys):
    monkeypatch.setattr(http.client.HTTPConnection, "debuglevel", 1)
    files, url = connect(kerberized)
    assert files.status(url)
    assert capsys.readouterr().out == ""
