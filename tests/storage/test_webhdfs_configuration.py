"""From a location and a Hadoop configuration to addresses, and from a refusal to its meaning."""

import json

import pytest

from podreduce.model import mounts
from podreduce.model.errors import JobError, StorageError
from podreduce.storage.webhdfs import wire
from podreduce.storage.webhdfs.configuration import Configuration, site_configuration
from podreduce.storage.webhdfs.datanodes import Datanode
from podreduce.storage.webhdfs.kerberos import negotiate
from tests.testbed.hdfs import site_xml

HA = {
    "fs.defaultFS": "hdfs://ns",
    "dfs.ha.namenodes.ns": "a, b",
    "dfs.namenode.rpc-address.ns.a": "one:8020",
    "dfs.namenode.rpc-address.ns.b": "two:8020",
    "dfs.namenode.http-address.ns.a": "one:1",
    "dfs.namenode.http-address.ns.b": "0.0.0.0:2",
    "dfs.namenode.https-address.ns.a": "one:3",
}
ROUTER = {
    "dfs.federation.router.rpc-address": "0.0.0.0:1",
    "dfs.federation.router.http-address": "0.0.0.0:2",
}
SINGLE = {
    "master": "nn",
    "fs.default.name": "hdfs://${master}:9000",
    "dfs.namenode.http-address": "0.0.0.0:50070",
}


@pytest.mark.parametrize(
    ("properties", "location", "expected"),
    [
        ({}, "hdfs://nn:8020", ["http://nn:9870 http://nn:50070"]),
        ({}, "hdfs://[::1]:8020", ["http://[::1]:9870 http://[::1]:50070"]),
        ({}, "webhdfs://nn:14000", ["http://nn:14000"]),
        ({}, "swebhdfs://nn", ["https://nn:9871 https://nn:50470"]),
        ({}, "hdfs://router:8888", ["http://router:50071"]),
        (SINGLE, "hdfs://", ["http://nn:50070"]),
        (SINGLE, "hdfs://other:9000", ["http://other:9870 http://other:50070"]),
        (SINGLE, "hdfs://nn:8888", ["http://nn:50071"]),
        (ROUTER, "hdfs://router:1", ["http://router:2"]),
        (HA, "hdfs://", ["http://one:1", "http://two:2"]),
        (HA, "webhdfs://ns", ["http://one:1", "http://two:2"]),
        (HA, "hdfs://two:8020", ["http://two:2"]),
        (
            HA | {"dfs.http.policy": "HTTPS_ONLY"},
            "hdfs://ns",
            ["https://one:3", "https://two:9871 https://two:50470"],
        ),
    ],
)
def test_addresses(properties, location, expected):
    namenodes = Configuration(properties).namenodes(*location.split("://"))
    assert [" ".join(urls) for urls in namenodes] == expected


@pytest.mark.parametrize(
    ("properties", "location", "message"),
    [
        ({}, "hdfs://", "names no NameNode"),
        ({"fs.defaultFS": "s3a://bucket"}, "hdfs://", "names no NameNode"),
        ({}, "hdfs://nn:port", "must name a host"),
        ({}, "webhdfs://me:password@nn", r"^webhdfs://\.\.\.@nn must name a host"),
    ],
)
def test_bad_addresses(properties, location, message):
    with pytest.raises(JobError, match=message):
        Configuration(properties).namenodes(*location.split("://"))


@pytest.mark.parametrize(
    ("mode", "umask"),
    [("077", 0o77), ("0027", 0o27), ("22", 0o22), ("u=rwx,g=rx,o=", 0o27), ("a=rx,u=rwx", 0o22)],
)
def test_umask_forms(mode, umask):
    assert Configuration({"fs.permissions.umask-mode": mode}).umask == umask


def test_a_configuration_that_is_missing_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    (tmp_path / "core-site.xml").symlink_to("unmounted")
    for folder, message in ((tmp_path / "typo", "typo, which can't be read"), (tmp_path, "core-")):
        monkeypatch.setenv("HADOOP_CONF_DIR", str(folder))
        with pytest.raises(JobError, match=message):
            site_configuration()


def test_a_umask_that_is_not_understood_is_not_guessed():
    with pytest.raises(JobError, match="umask-mode can't be '099'"):
        _ = Configuration({"fs.permissions.umask-mode": "099"}).umask


def test_new_files_follow_the_site():
    site = Configuration({"dfs.replication": "2", "dfs.blocksize": "256M"})
    assert site.file_layout == {"replication": "2", "blocksize": str(256 << 20)}
    assert Configuration({"dfs.blocksize": "1024"}).file_layout == {"blocksize": "1024"}
    assert Configuration({}).file_layout == {}


def test_a_folder_is_read_in_hadoops_order(tmp_path, monkeypatch):
    (tmp_path / "core-site.xml").write_text(site_xml({"a": "core", "b": "core"}))
    (tmp_path / "hdfs-site.xml").write_text(site_xml({"b": "\n  hdfs\n"}))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert (site_configuration().get("a"), site_configuration().get("b")) == ("core", "hdfs")


def test_broken_files_are_named(tmp_path, monkeypatch):
    (tmp_path / "core-site.xml").write_text("<configuration>")
    (tmp_path / "ca.crt").write_text("none")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    with pytest.raises(JobError, match=r"core-site\.xml is not Hadoop's XML"):
        site_configuration()
    with pytest.raises(JobError, match=r"ca\.crt holds no PEM certificate"):
        wire.connect("https://localhost", tmp_path / "ca.crt", 1)


def test_a_secret_without_a_keytab_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "KERBEROS", tmp_path)
    with pytest.raises(JobError, match="has no key named `keytab`"):
        negotiate("localhost", None, from_secret=True)


def test_a_datanode_is_dialled_by_address_unless_tls_needs_its_name():
    location = {"ipAddr": "10.0.0.1", "hostName": "dn", "infoPort": 1, "infoSecurePort": 2}
    assert Datanode.parse(location, tls=False).server == "http://10.0.0.1:1"
    assert Datanode.parse(location, tls=True).server == "https://dn:2"


def remote(exception, message):
    return json.dumps({"RemoteException": {"exception": exception, "message": message}}).encode()


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (403, remote("StandbyException", "not supported in state standby"), wire.TransientError),
        (403, remote("SecurityException", "InvalidToken: StandbyException"), wire.TransientError),
        (403, remote("SecurityException", "InvalidToken: has expired"), wire.StaleTokenError),
        (403, remote("InvalidToken", "can't be found in cache"), wire.StaleTokenError),
        (403, remote("RetriableException", None), wire.TransientError),
        (403, remote("IOException", "Failed to find datanode"), wire.TransientError),
        (403, remote("AccessControlException", "Permission denied"), JobError),
        (403, remote("AccessControlException", "/a (is not a directory)"), FileExistsError),
        (403, remote("DSQuotaExceededException", "The quota is exceeded"), JobError),
        (403, remote("IOException", "Something new"), StorageError),
        (404, remote("FileNotFoundException", "File does not exist"), FileNotFoundError),
        (404, b"an HTTP request to a Hadoop IPC port", JobError),
        (401, b"<html>", wire.UnauthorizedError),
        (429, b"", wire.TransientError),
        (503, b"<html>", wire.TransientError),
    ],
)
def test_refusals(status, body, kind):
    error = wire.refusal(status, body, "hdfs://nn/a")
    assert type(error) is kind
    assert "hdfs://nn/a" in str(error)


def test_a_token_that_a_server_echoes_is_left_out():
    body = remote("IOException", "GET /a?delegation=Hg-A_F&op=OPEN failed")
    assert str(wire.refusal(500, body, "/a")) == "/a: GET /a?delegation=...&op=OPEN failed"
