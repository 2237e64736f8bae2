"""A real S3 server on loopback."""

import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from pyarrow import fs

from podreduce.model.spec.storage import S3Spec
from podreduce.storage import Storage, StorageContext
from tests.storage.jobs import Place
from tests.testbed import s3, shell

REGION = "us-east-1"
SERVERS = ("master", "volume", "filer", "s3", "admin")


def free_ports():
    """By option. The server's own worker dials the admin's at an offset, whatever they say."""
    names = [f"{name}.port{kind}" for name in SERVERS for kind in ("", ".grpc")]
    while True:
        with ExitStack() as held, suppress(OSError):
            ports = {name: _hold(held, 0) for name in names}
            return ports | {"admin.port": _hold(held, ports["admin.port.grpc"] - 10_000)}


def _hold(held, port):
    return held.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1]


def serve_s3(folder):
    ports = free_ports()
    url = f"http://127.0.0.1:{ports['s3.port']}"

    def make_bucket():
        with suppress(OSError):
            client_of(url, allow_bucket_creation=True).create_dir(f"{s3.BUCKET}/ready")
            return True

    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        for name, value in s3.KEYS.items():
            patch.setenv(name, value)
        patch.delenv("AWS_SESSION_TOKEN", raising=False)
        command = s3.server_command("127.0.0.1", folder, ports)
        with subprocess.Popen(command, stdout=log, stderr=log) as server:
            try:
                shell.wait_for("S3", make_bucket)
                yield url
            finally:
                server.kill()
                for port in ports.values():
                    for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                        leftover.unlink()


def client_of(endpoint, **options):
    return fs.S3FileSystem(endpoint_override=endpoint, region=REGION, **options)


def storage_at(endpoint, **context):
    return Storage(s3=S3Spec(endpoint=endpoint, region=REGION), context=StorageContext(**context))


def place_in(endpoint, name):
    url = f"s3://{s3.BUCKET}/{name} 100% #é+"
    return Place(storage_at(endpoint, patience=120).filesystem(url), url)


def staged(place):
    return [name for name in place.leftovers() if name.startswith(".")]
