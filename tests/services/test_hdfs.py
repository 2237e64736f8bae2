"""Jobs on a real HDFS with two NameNodes, Kerberos, TLS and erasure coding.

The tests share the servers, and the last one kills a datanode.
"""

import base64
import hashlib
import itertools
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

from podreduce.inputs.source import plan_splits
from podreduce.model.errors import JobError, StorageError
from podreduce.model.quantity import MIB
from podreduce.storage import Storage
from podreduce.storage.urls import parse
from podreduce.storage.webhdfs import namenode, reader
from podreduce.storage.webhdfs.client import Client
from podreduce.storage.webhdfs.configuration import site_configuration
from podreduce.storage.webhdfs.namenode import NameNode
from podreduce.storage.webhdfs.writer import BUFFER_BYTES, HdfsWriter
from tests.cluster.workloads import parse_counts, word_count, write_words
from tests.formats.helpers import values, write
from tests.lake.helpers import Lake, create_append_and_replace, source_of
from tests.storage.jobs import Place
from tests.storage.test_decided_commits import assert_a_killed_commit_is_repeated
from tests.storage.test_outputs import assert_whole_files_are_put
from tests.storage.test_verified_commits import assert_damage_is_refused, remove, shorten
from tests.testbed import secure_hdfs, shell
from tests.testbed.loopback import Loopback
from tests.testbed.secure_hdfs import CREDENTIAL_SECONDS, LISTING_PAGE, URL, SecureHdfs

PRELUDE = """
import http.client, logging, os, pathlib, time

here = pathlib.Path(os.environ["HERE"])
logging.basicConfig(level=logging.DEBUG, filename=here / "debug.log", force=True)
http.client.HTTPConnection.debuglevel = 1

def wait_at_gate():
    (here / "waiting").touch()
    while not (here / "open").exists():
        time.sleep(0.02)
"""
WAIT_AFTER_PLANNING = """
if (here / "planned").exists():
    wait_at_gate()
(here / "planned").touch()
"""
WAIT_WHILE_READING = """
def mapper(offset, line):
    if offset == 0:
        wait_at_gate()
    for word in line.split():
        yield word, 1
"""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hdfs")
    machine = Loopback(folder)
    with SecureHdfs(folder, machine, [machine] * 3) as servers, pytest.MonkeyPatch.context() as env:
        servers.start()
        env.setenv("HADOOP_CONF_DIR", str(servers.conf))
        env.setenv("KRB5_CONFIG", str(servers.realm.conf))
        env.setenv("KRB5_CLIENT_KTNAME", str(servers.keytab))
        # An upload dies with its token, so the tests' own must never be near their end.
        env.setattr(namenode, "TOKEN_SECONDS", 1)
        yield servers


@pytest.fixture(scope="module")
def files(servers):
    return Storage().filesystem(URL)


@pytest.fixture(scope="module")
def client(files):
    """For the calls that podreduce itself never makes."""
    return Client(NameNode(URL, site_configuration(), None, has_keytab=False), files.context)


@pytest.fixture
def home(files, tmp_path):
    files.make_folders(f"{URL}/{tmp_path.name}")
    return f"{URL}/{tmp_path.name}"


@pytest.fixture
def words(tmp_path):
    """A function that gives text of so many hundred bytes, and the counts of its words."""

    def make(lines):
        counts = write_words(tmp_path / "words", lines)
        return (tmp_path / "words").read_bytes(), counts

    return make


class Job:
    """`podreduce run` of a word count from `in` to `out`. Nothing it leaves may hold a secret."""

    def __init__(self, servers, files, folder, home):
        self.servers, self.files, self.folder, self.home = servers, files, folder, home
        self.process = None

    def start(self, code="", **environment):
        spec = word_count(f"{self.home}/in", f"{self.home}/out", maxAttempts=1)
        spec["code"] = PRELUDE + spec["code"] + code
        kind = {"apiVersion": "podreduce.io/v1alpha1", "kind": "MapReduceJob"}
        manifest = yaml.safe_dump(kind | {"metadata": {"name": "job"}, "spec": spec})
        shell.write(self.folder / "job.yaml", manifest)
        self.process = subprocess.Popen(
            [Path(sys.executable).with_name("podreduce"), "run", "job.yaml", "--report=job.html"],
            cwd=self.folder,
            env=shell.environment() | {"HERE": str(self.folder)} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return self

    def reach_gate(self):
        def has_stopped():
            return (self.folder / "waiting").exists() or self.process.poll() is not None

        shell.wait_for("the job to reach its gate", has_stopped, pause=0.02)

    def succeeds(self):
        """The counts that it wrote."""
        self._ends_with(0)
        output = {name: self._read(file) for name, file in self.files.tree(self.output).items()}
        self._assert_no_secret(output["_history.json"])
        assert "_SUCCESS" in output
        return parse_counts("".join(text for name, text in output.items() if "part-" in name))

    def fails(self):
        """What it printed, on one line."""
        printed = self._ends_with(1)
        assert "Traceback" not in printed
        assert self.files.status(self.output) is None
        return " ".join(printed.split())

    @property
    def output(self):
        return f"{self.home}/out"

    def tokens(self):
        """All that NameNodes have been shown, from their request logs."""
        logs = "".join(map(self.servers.log, secure_hdfs.NAMENODE_PORTS))
        return set(re.findall(r"delegation=([\w-]+)", logs))

    def _read(self, file):
        return self.files.read_bytes(file.url).decode()

    def _ends_with(self, code):
        (self.folder / "open").touch()
        printed, _ = self.process.communicate()
        assert self.process.returncode == code, printed
        left = [self.folder / "debug.log", self.folder / "job.html"]
        self._assert_no_secret(printed + "".join(path.read_text() for path in left))
        return printed

    def _assert_no_secret(self, text):
        key = self.servers.keytab.read_bytes()[-20:-4]
        secrets = {key.hex(), repr(key)[2:-1], base64.b64encode(key).decode(), "Negotiate "}
        assert self.tokens()
        assert not [secret for secret in secrets | self.tokens() if secret in text]


@pytest.fixture
def job(servers, files, tmp_path, home):
    job = Job(servers, files, tmp_path, home)
    yield job
    if job.process:
        job.process.terminate()
        job.process.wait()


def test_a_job_outlives_its_namenode_its_ticket_and_its_token(servers, files, home, job, words):
    text, counts = words(30_000)
    files.write_bytes(f"{home}/in", text)

    job.start(WAIT_WHILE_READING).reach_gate()
    expired_at, old_tokens = time.monotonic() + CREDENTIAL_SECONDS + 1, job.tokens()
    servers.fail_over()
    time.sleep(max(0, expired_at - time.monotonic()))

    assert job.succeeds() == counts
    assert job.tokens() > old_tokens
    refused = re.findall(r'delegation=([\w-]+) \S+" 403', servers.log(servers.active))
    assert old_tokens.intersection(refused)
    assert parse_counts(servers.dfs("-cat", f"{job.output}/part-*")) == counts


def test_a_job_waits_for_safe_mode_to_end(servers, files, home, job):
    def refusals():
        return servers.log(servers.active).count('" 403 ')

    files.write_bytes(f"{home}/in", b"a b a\n")
    before = refusals()
    servers.set_safe_mode("enter")
    try:
        job.start()
        shell.wait_for("the job to be refused", lambda: refusals() > before + 2)
    finally:
        servers.set_safe_mode("leave")
    assert job.succeeds() == {"a": 2, "b": 1}


def test_awkward_names_long_listings_and_erasure_coding(files, client, home, job, words):
    home = job.home = f"{home}/é 100% a+b #1"
    files.make_folders(f"{home}/in/coded")
    client.call("PUT", f"{home}/in/coded", op="SETECPOLICY", ecpolicy=secure_hdfs.ERASURE_CODING)
    text, counts = words(35_000)
    files.write_bytes(f"{home}/in/coded/words", text)
    names = [f"{n} %41+#?;&=é日本" for n in range(2 * LISTING_PAGE + 1)]
    files.each(lambda name: files.write_bytes(f"{home}/in/{name}", b"small\n"), names)

    assert job.start().succeeds() == {**counts, "small": len(names)}
    assert {entry.name for entry in files.children(f"{home}/in")} == {*names, "coded"}
    groups = files.blocks(files.status(f"{home}/in/coded/words"))
    assert [(group.start, group.replicas) for group in groups] == [(0, ()), (2 * MIB, ())]


def test_output_follows_the_umask_or_else_a_default_acl(files, client, home, job):
    def status(url):
        return client.call("GET", url, op="GETFILESTATUS")["FileStatus"]

    files.write_bytes(f"{home}/in", b"a\n")
    assert (status(home)["permission"], status(f"{home}/in")["permission"]) == ("750", "640")

    client.call("PUT", home, op="MODIFYACLENTRIES", aclspec="default:user:bob:rwx")
    job.start().succeeds()
    part = status(f"{job.output}/part-00000")
    # With an ACL, the group's digit is the mask, which must leave bob his right to write.
    assert (status(job.output)["permission"], part["permission"]) == ("770", "660")
    assert (part["owner"], part["aclBit"], part["replication"]) == ("alice", True, 2)


def acls(servers, url):
    """What Hadoop's own client says of each folder and file, by its path under `url`."""
    listed = servers.dfs("-getfacl", "-R", url).strip().split("\n\n")
    pairs = (text.split("\n", 1) for text in listed)
    return {head.partition(parse(url).path)[2].strip("/"): acl for head, acl in pairs}


def restrict(files, client, url):
    """Only the owner and bob may read. New files in a folder would be open to carol."""
    is_folder = files.status(url).is_folder
    acl = "user:bob:r-x,group::---,other::---" + ",default:user:carol:r-x" * is_folder
    client.call("PUT", url, op="SETOWNER", group=secure_hdfs.USER_GROUP)
    client.call("PUT", url, op="MODIFYACLENTRIES", aclspec=acl)


def test_an_overwrite_keeps_groups_modes_and_acls(servers, files, client, home, job):
    files.write_bytes(f"{home}/in", b"a\n")
    job.start().succeeds()
    for url in (job.output, *(file.url for file in files.walk(job.output))):
        restrict(files, client, url)
    # What the parent would hand down must reach neither staging nor the new output.
    client.call("PUT", home, op="MODIFYACLENTRIES", aclspec="default:user:mallory:rwx")
    before = acls(servers, job.output)

    place = Place(files, home)
    again = place.job("again", {"part-00000": "new", "part-00009": "new"}, overwrite=True)
    staging = [entry for entry in files.children(f"{home}/.podreduce-out") if entry.is_folder]
    assert {client.status(folder.url)["permission"] for folder in staging} == {"700"}
    again.commit()
    after = acls(servers, job.output)
    assert after[""] == before[""]
    assert after["part-00000"] == after["part-00009"] == after["_SUCCESS"] == before["part-00000"]


def test_partitions_keep_their_own_access_and_new_ones_inherit(servers, files, client, home):
    place, by_key = Place(files, home), {"partition_by": ("k",), "overwrite": True}
    place.job("old", {"k=own/part-00000": "old", "k=plain/part-00000": "old"}, **by_key).commit()
    for path in ("", "/k=own/part-00000"):
        restrict(files, client, place.output + path)
    client.call("PUT", f"{place.output}/k=own", op="SETPERMISSION", permission="1710")
    place.put({"out/k=model/part-00000": "made in place"})
    before = acls(servers, place.output)

    written = {f"k={key}/part-00000": "new" for key in ("own", "plain", "new")}
    place.job("new", written, **by_key).commit()
    inherited = {"k=new": before["k=model"], "k=new/part-00000": before["k=model/part-00000"]}
    assert acls(servers, place.output) == before | inherited


def test_a_group_that_cannot_be_kept_is_refused_before_any_work(servers, files, home):
    place = Place(files, home)
    place.job("old", {"part-00000": "old"}).commit()
    servers.dfs("-chgrp", "auditors", place.output)
    with pytest.raises(JobError, match="may not give the folder the group auditors"):
        place.job("new", overwrite=True).start()
    assert (place.published()["part-00000"], place.leftovers()) == ("old", [])


def test_an_encryption_zone_is_written_in_and_never_replaced(servers, files, client, home):
    def refusal(place, **output):
        with pytest.raises(JobError, match="is the root of an encryption zone") as caught:
            place.job("refused", overwrite=True, **output).start()
        assert ".podreduce-out" not in place.leftovers()
        return str(caught.value)

    outer = Place(files, home)
    inner = Place(files, outer.output)
    servers.make_zone(parse(outer.output).path)
    assert f"{outer.output} is the root" in refusal(outer)

    for text in ("old", "new"):
        job = inner.job(text, {"k=1/part-00000": text}, overwrite=True, partition_by=("k",))
        assert all(client.status(file.url).get("encBit") for file in files.walk(home))
        job.commit()
    assert inner.published()["k=1/part-00000"] == "new"
    assert client.status(f"{inner.output}/k=1/part-00000")["encBit"]

    files.make_folders(nested := f"{inner.output}/k=2")
    servers.make_zone(parse(nested).path)
    assert f"{nested} is the root" in refusal(inner, partition_by=("k",))


@pytest.mark.parametrize("damage", [remove, shorten])
def test_a_damaged_staged_part_leaves_the_old_output(files, home, damage):
    assert_damage_is_refused(Place(files, home), damage)


def test_a_whole_file_is_put_once_or_replaced(files, home):
    assert_whole_files_are_put(Place(files, home))


def test_a_killed_commit_of_an_append_and_a_new_output_is_repeated(files, home):
    places = (Place(files, f"{home}/{number}") for number in itertools.count())
    assert_a_killed_commit_is_repeated(places.__next__, ["added", "fresh"], stride=65)


def test_a_missing_permission_is_named(files, client, home, job):
    files.write_bytes(f"{home}/in", b"a\n")
    client.call("PUT", home, op="SETPERMISSION", permission="550")
    assert "Permission denied: user=alice, access=WRITE" in job.start().fails()


def test_a_folder_is_foreign_by_its_owner(files, home):
    places = (f"{URL}/", home, f"{home}/missing")
    assert [files.is_foreign(url) for url in places] == [True, False, False]


def test_a_wrong_key_is_named_as_the_cause(servers, job):
    old = servers.realm.keytab("old", "carol")
    servers.realm.keytab("new", "carol")
    printed = job.start(KRB5_CLIENT_KTNAME=str(old)).fails()
    assert "Kerberos login for localhost" in printed
    assert "Check that the keytab has a current key" in printed


def test_an_expired_ticket_is_named_as_the_cause(servers, job, tmp_path):
    ticket = tmp_path / "ticket"
    shell.run("kinit", "-l", "4s", "-c", ticket, "-kt", servers.keytab, secure_hdfs.USER)
    time.sleep(5)
    printed = job.start(KRB5_CLIENT_KTNAME="", KRB5CCNAME=str(ticket)).fails()
    assert "expired" in printed
    assert "run kinit" in printed


def test_an_unknown_authority_is_not_trusted(servers, job, tmp_path):
    conf = shutil.copytree(servers.conf, tmp_path / "conf", ignore=lambda *_: ["ca.crt"])
    printed = job.start(HADOOP_CONF_DIR=str(conf)).fails()
    assert re.search(r"certificate of localhost:\d+ is not trusted.*ca\.crt", printed)


def test_a_file_that_is_still_open_fails_by_name(files, home, job):
    writer = files.create(f"{home}/in")
    writer.write(b"a\n" * (BUFFER_BYTES // 2))
    shell.wait_for("the file", lambda: files.status(f"{home}/in"))
    assert f"{home}/in is still being written" in job.start().fails()
    writer.abandon()


def test_a_file_that_changes_under_the_job_fails_by_name(files, home, job):
    files.write_bytes(f"{home}/in", b"old\n")
    job.start(WAIT_AFTER_PLANNING).reach_gate()
    files.write_bytes(f"{home}/in", b"new\n")
    assert f"{home}/in changed while the job was running" in job.fails()


def test_a_removed_file_fails_by_name(files, home):
    files.write_bytes(f"{home}/in", b"old\n")
    listed = files.status(f"{home}/in")
    files.delete(f"{home}/in")
    with pytest.raises(JobError, match=f"{home}/in was removed"):
        files.open(listed).read()


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_delta_and_iceberg_tables(home, tmp_path, format):
    lake = Lake(tmp_path, format, path=f"{home}/table")
    create_append_and_replace(lake)
    splits = plan_splits([source_of(lake.path, format)], None, slots=1, job_slots=1)
    assert splits
    assert all(split.replicas for split in splits)


def test_a_dead_datanode_costs_only_the_blocks_that_it_alone_had(
    servers, files, client, home, job, words, monkeypatch
):
    def holders(url):
        return {datanode.server for datanode in client.locate(files.status(url), 0, 1)[0].datanodes}

    # Of four blocks on three datanodes, two must share one.
    lone = [f"{home}/lone-{number}" for number in range(4)]
    for url in lone:
        with HdfsWriter(client, url, {"replication": "1"}) as writer:
            writer.write(b"moved\n")
    places = [holders(url).pop() for url in lone]
    doomed = max(places, key=places.count)
    moving, lost, *_ = (url for url, place in zip(lone, places, strict=True) if place == doomed)
    text, counts = words(60_000)
    files.make_folders(f"{home}/in")
    files.rename(moving, f"{home}/in/moving")
    files.write_bytes(f"{home}/in/replicated", text)

    job.start(WAIT_AFTER_PLANNING).reach_gate()
    client.call("PUT", f"{home}/in/moving", op="SETREPLICATION", replication=2)
    shell.wait_for("the block's copy", lambda: len(holders(f"{home}/in/moving")) == 2)
    servers.kill_datanode([servers.datanode_url(number) for number in range(3)].index(doomed))
    assert job.succeeds() == {**counts, "moved": 1}

    monkeypatch.setattr(reader, "PAUSE_SECONDS", [0] * len(reader.PAUSE_SECONDS))
    with pytest.raises(StorageError, match=f"{lost} can't be read at byte 0: {doomed}"):
        files.read_bytes(lost)


@pytest.mark.parametrize("format", ["orc", "avro", "hivetext"])
def test_hadoops_formats_are_read_in_pieces(files, home, tmp_path, format):
    rows = [{"n": n, "text": hashlib.sha512(b"%d" % n).hexdigest()} for n in range(20_000)]
    batch = pa.RecordBatch.from_pylist(rows)
    (part,) = write(tmp_path / "o", [batch], format=format, columns=["n", "text"]).values()
    files.write_bytes(f"{home}/000000_0", part.read_bytes())
    named = {"names": ["n", "text"], "types": {"n": "int"}} if format == "hivetext" else {}
    found = values(home, format=format, split_size="500Ki", where="n >= 0", **named)
    assert sorted(found, key=lambda row: row["n"]) == rows
