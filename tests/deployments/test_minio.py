"""Whole jobs on MinIO, as a user who has the manual's policy and nothing more."""

import os
import socket
from contextlib import suppress

import botocore.session
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from podreduce.model.quantity import MIB
from podreduce.storage.s3.streams import PIECE_BYTES
from tests.deployments.jobs import BY_KEY, run_count
from tests.deployments.tools import BIN
from tests.docs.test_manual import blocks
from tests.testbed import shell
from tests.testbed.loopback import Loopback
from tests.testbed.tools import PROJECT

ROOT, USER, PASSWORD = "administrator", "etl", "only-for-tests"
BUCKET = "company"
KMS_KEY = "reports"
OUTPUT = "reports/counts"


def certify(folder):
    """A certificate for 127.0.0.1, from an authority without `keyUsage`. Returns the authority."""
    authority, key = folder / "authority.crt", folder / "authority.key"
    request = ("openssl", "req", "-x509", "-noenc", "-newkey", "rsa:2048")
    shell.run(*request, "-subj", "/CN=authority", "-keyout", key, "-out", authority)
    shell.run(
        *(*request, "-subj", "/CN=minio", "-CA", authority, "-CAkey", key),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        *("-keyout", folder / "private.key", "-out", folder / "public.crt"),
    )
    return authority


class Minio:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url, self.authority = f"https://{self._address}", str(certify(folder))
        self._folder, self._machine = folder, Loopback(folder)
        self.admin = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.url,
            verify=self.authority,
            aws_access_key_id=ROOT,
            aws_secret_access_key=PASSWORD,
        )

    def start(self):
        settings = {"ROOT_USER": ROOT, "ROOT_PASSWORD": PASSWORD, "UPDATE": "off", "BROWSER": "off"}
        settings["KMS_SECRET_KEY"] = f"{KMS_KEY}:{'A' * 43}="
        self._machine.start(
            *("minio", "env", *(f"MINIO_{name}={value}" for name, value in settings.items())),
            *(BIN / "minio", "server", self._folder / "data", "--address", self._address),
            *("--certs-dir", self._folder),
        )
        shell.wait_for("MinIO", self._answers)
        [policy] = blocks(PROJECT / "docs/storage.md", "json")
        self.mc("admin", "user", "add", "store", USER, PASSWORD)
        self.mc(
            "admin", "policy", "create", "store", "job", shell.write(self._folder / "job", policy)
        )
        self.mc("admin", "policy", "attach", "store", "job", "--user", USER)

    def stop(self):
        self._machine.kill("minio")

    def mc(self, *arguments):
        alias = f"MC_HOST_store=https://{ROOT}:{PASSWORD}@{self._address}"
        variables = (alias, f"SSL_CERT_FILE={self.authority}")
        shell.run("env", *variables, BIN / "mc", "--config-dir", self._folder / "mc", *arguments)

    def put(self, key, text, **options):
        self.admin.put_object(Bucket=BUCKET, Key=key, Body=text, **options)

    def versions(self):
        """The key of every version and every delete marker."""
        found = self.admin.list_object_versions(Bucket=BUCKET)
        entries = found.get("Versions", []) + found.get("DeleteMarkers", [])
        return sorted(entry["Key"] for entry in entries)

    def lines(self):
        entries = self.admin.list_objects_v2(Bucket=BUCKET, Prefix=f"{OUTPUT}/")["Contents"]
        parts = (entry["Key"] for entry in entries if "/part-" in entry["Key"])
        texts = (self.admin.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in parts)
        return sorted(b"".join(texts).decode().replace(" ", "").splitlines())

    def _answers(self):
        with suppress(BotoCoreError, ClientError):
            return self.admin.list_buckets()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    minio = Minio(tmp_path_factory.mktemp("minio"))
    try:
        minio.start()
        yield minio
    finally:
        minio.stop()


@pytest.fixture(params=["plain", "versioned"])
def minio(server, request):
    server.mc("mb", *["--with-versioning"] * (request.param == "versioned"), f"store/{BUCKET}")
    server.is_versioned = request.param == "versioned"
    yield server
    server.mc("rb", "--force", f"store/{BUCKET}")


@pytest.fixture
def run(minio, tmp_path):
    def run_job(source="logs", output=(), endpoint=minio.url, authority=minio.authority, **fields):
        environment = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD}
        return run_count(
            tmp_path,
            f"s3://{BUCKET}/{source}",
            {"path": f"s3://{BUCKET}/{OUTPUT}", **dict(output)},
            environment=environment | {"AWS_CA_BUNDLE": authority},
            s3={"endpoint": endpoint},
            **fields,
        )

    return run_job


def own_files(minio):
    return [key for key in minio.versions() if ".podreduce" in key or "_COMMITTING" in key]


def test_a_job_reads_writes_and_overwrites(minio, run):
    for key in ("logs/2026/01/a+b %41", "logs/2026/02/é", "logs/old"):
        minio.put(key, "a\nb\na\n")
    assert (run(), minio.lines()) == (None, ["a\t6", "b\t3"])
    assert "already exists" in run()
    one_part = [{"mapper": {"function": "mapper"}, "reducer": {"aggregate": "sum"}, "reducers": 1}]
    assert run("logs/2026/*/é", {"overwrite": True}, steps=one_part) is None
    assert (minio.lines(), own_files(minio)) == (["a\t2", "b\t1"], [])
    assert minio.versions().count(f"{OUTPUT}/part-00000") == 1 + minio.is_versioned


def test_only_the_partitions_written_are_replaced(minio, run):
    minio.put("logs/first", "a\nb\n")
    minio.put("logs/second", "b\nb\n")
    for source in ("logs/first", "logs/second"):
        assert run(source, BY_KEY | {"overwrite": True}) is None
    assert (minio.lines(), own_files(minio)) == (['{"n":1}', '{"n":2}'], [])


def test_a_part_of_several_pieces_is_exact(minio, run):
    lines = [os.urandom(MIB // 2).hex() for _ in range(PIECE_BYTES // MIB + 1)]
    minio.put("logs/large", "\n".join(lines))
    assert run(steps=[{"mapper": {"function": "mapper"}}], splitSize="1Gi") is None
    assert minio.lines() == sorted(f"{line}\t1" for line in lines)
    assert own_files(minio) == []


def test_a_job_that_fails_leaves_no_version_behind(minio, run):
    minio.put("logs/file", "a\n")
    steps = [{"mapper": {"function": "mapper"}}, {"mapper": {"function": "stop"}}]
    code = "def mapper(_, line): yield line, 1\ndef stop(*_): raise SystemExit(3)"
    assert "job failed" in run(code=code, steps=steps, maxAttempts=1)
    assert minio.versions() == ["logs/file"]


def test_what_the_policy_hides_is_denied_and_never_empty(minio, run):
    minio.put("logs/file", "a\n")
    minio.put("secrets/file", "a\n")
    for source in ("secrets", "secrets/file", "*/file", "{logs,secrets}/file"):
        assert "is denied" in run(source)
    assert "does not exist" in run("logs/missing")
    assert minio.versions() == ["logs/file", "secrets/file"]


def test_an_overwrite_never_drops_a_kms_key(minio, run):
    minio.put("logs/file", "a\n")
    minio.put(f"{OUTPUT}/part-00000", "old", ServerSideEncryption="aws:kms", SSEKMSKeyId=KMS_KEY)
    assert "is encrypted with the key" in run(output={"overwrite": True})
    assert (minio.lines(), own_files(minio)) == (["old"], [])

    minio.mc("encrypt", "set", "sse-kms", KMS_KEY, f"store/{BUCKET}")
    minio.put("logs/encrypted", "a\n")
    assert (run(output={"overwrite": True}), minio.lines()) == (None, ["a\t2"])
    assert minio.admin.head_object(Bucket=BUCKET, Key=f"{OUTPUT}/part-00000")["SSEKMSKeyId"]


def test_the_certificates_chain_and_name_are_checked(minio, run, tmp_path):
    by_name = minio.url.replace("127.0.0.1", "localhost")
    for refusal in (run(authority=str(certify(tmp_path))), run(endpoint=by_name)):
        assert "certificate is not trusted" in refusal
