"""The example of a job's own sink, against a real PostgreSQL server."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from tests.testbed import shell
from tests.testbed.tools import PROJECT

EXAMPLE = (PROJECT / "examples/postgres/balances.py").read_text()
ACCOUNTS = [f"account\t{number}'\\" for number in range(7)]
PAYMENTS = [(ACCOUNTS[number % 7], number) for number in range(3000)]
BALANCES = [(own, sum(cents for name, cents in PAYMENTS if name == own)) for own in ACCOUNTS]

FAULT = """
import os, pathlib, signal

def with_a_fault(self, *arguments, method=PostgresTable.{method}):
    gate = pathlib.Path(os.environ["GATE"])
    is_first = not gate.exists()
    gate.touch()
    result = method(self, *arguments) if {is_after} or not is_first else None
    if is_first:
        {fault}
    return result

PostgresTable.{method} = with_a_fault
"""
KILL_THE_SLOT = "os.kill(os.getpid(), signal.SIGKILL)"
KILL_THE_RUN = f"os.kill(int(gate.with_name('pid').read_text()), signal.SIGKILL); {KILL_THE_SLOT}"


@pytest.fixture(scope="module")
def server():
    """On a socket file only. It refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    owner = {} if os.geteuid() else {"user": "postgres"}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        if owner:
            shutil.chown(folder, "postgres")
        initdb = [programs / "initdb", "--no-sync", "--auth=trust", "--username=test", folder]
        subprocess.run(initdb, check=True, capture_output=True, cwd=folder, **owner)
        for name, value in {"PGHOST": folder, "PGUSER": "test", "PGDATABASE": "postgres"}.items():
            patch.setenv(name, value)

        def is_up():
            with suppress(psycopg.OperationalError), psycopg.connect():
                return True

        command = [programs / "postgres", "-D", folder, "-k", folder, "-h", "", "-F"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=folder, **owner) as process:
            try:
                shell.wait_for("PostgreSQL", is_up)
                yield
            finally:
                process.terminate()


@pytest.fixture
def database(server):
    with psycopg.connect(autocommit=True) as connection:
        connection.execute("drop schema public cascade; create schema public")
        connection.execute("create table balances (account text, cents bigint)")
        yield connection


@pytest.fixture
def run(tmp_path):
    (tmp_path / "payments").mkdir()
    lines = "".join(f"{account},{cents}\n" for account, cents in PAYMENTS)
    (tmp_path / "payments/all.csv").write_text("account,cents\n" + lines)

    def run_example(fault=""):
        code = EXAMPLE.replace("\npayments = ", fault + "\npayments = ")
        (tmp_path / "balances.py").write_text(code)
        command = [Path(sys.executable).with_name("podreduce"), "run", "balances.py"]
        environment = os.environ | {"GATE": str(tmp_path / "gate")}
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
            (tmp_path / "pid").write_text(str(process.pid))
        return process.returncode

    return run_example


def assert_written_once(database):
    assert database.execute("select * from balances order by 1").fetchall() == BALANCES
    tables = database.execute("select tablename from pg_tables where schemaname = 'public'")
    assert sorted(tables.fetchall()) == [("balances",), ("podreduce_commits",)]


@pytest.mark.parametrize("method", ["write", "commit"])
def test_an_attempt_that_dies_after_its_work_adds_no_rows_twice(database, run, method):
    assert run(FAULT.format(method=method, is_after=True, fault=KILL_THE_SLOT)) == 0
    assert_written_once(database)


@pytest.mark.parametrize("is_after", [False, True])
def test_a_run_that_is_killed_in_its_commit_is_completed_by_its_rerun(database, run, is_after):
    fault = FAULT.format(method="commit", is_after=is_after, fault=KILL_THE_RUN)
    assert (run(fault), run(fault)) == (-9, 0)
    assert_written_once(database)
