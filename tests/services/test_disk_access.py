"""Overwrites on a disk that several users share. The kernel says who can read, so it needs root."""

import os
import random
import socket
import tempfile
from collections import Counter
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from podreduce.model.errors import JobError
from podreduce.storage import Storage
from podreduce_operator.monitor.server import Jobs, serving
from tests.storage.jobs import Place
from tests.testbed import shell

FINANCE, STAFF, AUDIT = 60_101, 60_102, 60_103
ETL, ALICE, BOB, CAROL, DAVE, EVE = range(60_001, 60_007)
GROUPS = {
    0: [],
    ETL: [FINANCE, STAFF],
    ALICE: [FINANCE],
    BOB: [STAFF],
    CAROL: [AUDIT],
    DAVE: [FINANCE, STAFF],
    EVE: [],
}
BY_KEY = {"overwrite": True, "partition_by": ("k",)}


@contextmanager
def acting_as(user):
    groups = os.getgroups()
    os.setgroups(GROUPS[user])
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(groups)


@pytest.fixture
def top():
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def readers(*files):
    """The other users who can open any of them."""
    able = set()
    for user in GROUPS.keys() - {0, ETL}:
        for file in files:
            with acting_as(user), suppress(PermissionError):
                file.read_bytes()
                able.add(user)
    return able


def acl(path):
    return shell.run("getfacl", "--numeric", path).partition("\n")[2]


def scramble(rng, paths, owner):
    """Gives them all one random group, mode and ACL, with which the job's user can replace them."""
    is_folder = paths[0].is_dir()
    rights = rng.choice([0o755, 0o750, 0o770, 0o700, 0o705, 0o711])
    mode = rights | rng.choice([0, 0o2000]) if is_folder else rights & 0o666
    group = rng.choice([FINANCE, FINANCE, STAFF, STAFF, STAFF, ETL, AUDIT])
    named = [f"u:{EVE}:rX", f"g:{AUDIT}:rX", f"u:{DAVE}:-", "g::-"]
    entries = [entry for entry in named if rng.random() < 0.2]
    if is_folder:
        entries += [f"d:{entry}" for entry in named if rng.random() < 0.2]
        entries += [f"u:{ETL}:rwx"] if owner != ETL else []
    for path in paths:
        os.chown(path, owner, group)
        path.chmod(mode)
    if entries:
        shell.run("setfacl", "--modify", ",".join(entries), *paths)


@pytest.mark.parametrize("output", [{"overwrite": True}, BY_KEY], ids=["whole", "partitions"])
def test_the_same_users_can_read_afterwards_or_the_job_is_refused(top, output):
    folders = ["k=1/", "k=2/"] if output is BY_KEY else [""]
    outcomes = Counter()
    for seed in range(100):
        rng, home = random.Random(seed), top / str(seed)
        user, owner = rng.choice([(ETL, ETL), (ETL, ETL), (ETL, ALICE), (0, ALICE)])
        place, out = Place(Storage().filesystem("/"), str(home)), home / "out"
        place.put({f"out/{folder}part-0000{n}": "old" for folder in folders for n in (0, 1)})
        scramble(rng, [home], ETL)
        for folder in sorted({"", *folders}):
            scramble(rng, [out / folder], owner)
        for folder in folders:
            scramble(rng, list((out / folder).glob("part-*")), owner)
        before = {folder: readers(out / folder / "part-00000") for folder in folders}
        groups = {(out / folder).stat().st_gid for folder in folders}
        acls = {folder: acl(out / folder) for folder in folders}

        job = place.job("job", **output)
        try:
            with acting_as(user):
                job.start()
                job.write({f"{folder}part-00007": "new" for folder in folders})
            assert readers(*home.glob(".podreduce-out/*/*part*")) == set(), seed
            with acting_as(user):
                job.commit()
        except JobError as error:
            assert "can't be changed: the job's user" in str(error), seed
            assert set(place.published().values()) == {"old"}, seed
            outcomes["refused"] += 1
            continue
        assert {f: readers(out / f / "part-00007") for f in folders} == before, seed
        if user == 0 or (user == owner and AUDIT not in groups):
            assert {folder: acl(out / folder) for folder in folders} == acls, seed
        outcomes["kept"] += 1
    assert outcomes["kept"] > outcomes["refused"] > 0


@pytest.mark.parametrize("default", [None, f"d:u:{EVE}:rx,d:o::-", "d:g::rwx"])
@pytest.mark.parametrize("mode", [0o775, 0o2775])
def test_a_new_partition_gets_what_one_made_in_place_would(top, mode, default):
    place, out = Place(Storage().filesystem("/"), str(top)), top / "out"
    out.mkdir()
    os.chown(out, ETL, FINANCE)
    out.chmod(mode)
    if default:
        shell.run("setfacl", "--modify", default, out)
    os.chown(top, 0, STAFF)
    top.chmod(0o2777)
    shell.run("setfacl", "--modify", f"d:u:{BOB}:rwx", top)
    with acting_as(ETL):
        place.put({"out/k=model/j=1/part-00000": "made in place"})
        written = {"k=new/j=1/part-00000": "new"}
        place.job("job", written, overwrite=True, partition_by=("k", "j")).commit()
    for path in ("", "j=1", "j=1/part-00000"):
        assert acl(out / "k=new" / path) == acl(out / "k=model" / path)


@pytest.mark.parametrize(
    ("owner", "group", "message"),
    [(ETL, AUDIT, f"give the folder the group {AUDIT}"), (ALICE, FINANCE, "may not change")],
)
def test_what_cannot_be_kept_is_refused_before_any_work(top, owner, group, message):
    place = Place(Storage().filesystem("/"), str(top))
    place.put({"out/part-00000": "old"})
    os.chown(place.output, owner, group)
    (top / "out").chmod(0o750)
    with acting_as(ETL), pytest.raises(JobError, match=message):
        place.job("job", overwrite=True).start()
    assert place.files() == {"out/part-00000": "old"}


@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_a_group_that_decides_nothing_need_not_be_kept(top, mode):
    place = Place(Storage().filesystem("/"), str(top))
    (top / "out").mkdir(mode)
    os.chown(place.output, ETL, 0)
    with acting_as(ETL):
        place.job("job", {"part-00000": "new"}, overwrite=True).commit()
    assert (top / "out").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
@pytest.mark.parametrize(("user", "status"), [(EVE, 403), (0, 200)])
def test_the_web_pages_refuse_the_machines_other_users(user, status, host):
    with serving(Jobs()) as address, closing(HTTPConnection(urlsplit(address).netloc)) as client:
        with acting_as(user):
            client.sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        client.sock.connect((host, client.port))
        client.request("GET", urlsplit(address).path)
        assert client.getresponse().status == status
