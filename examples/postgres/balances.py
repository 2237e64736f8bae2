"""Sums payments by account, and adds the sums to a PostgreSQL table exactly once.

The table exists: create table balances (account text, cents bigint). libpq's variables, such as
PGHOST and PGPASSWORD, say how to connect. On a cluster, set them in `workers.env` from a Secret.
"""

import psycopg
from psycopg.sql import SQL, Identifier

import podreduce


class PostgresTable(podreduce.Sink[str]):
    """Each attempt copies its rows into a table of its own. One transaction moves them all over."""

    table = "balances"

    def check(self):
        with psycopg.connect() as database:
            database.execute(SQL("select from {} limit 0").format(Identifier(self.table)))
            # Two jobs that create the table at once would collide.
            database.execute("select pg_advisory_xact_lock(hashtext('podreduce_commits'))")
            database.execute("create table if not exists podreduce_commits (id text primary key)")

    def write(self, name, batches):
        with psycopg.connect() as database, database.cursor() as cursor:
            create = SQL("create table {} (like {} including defaults)")
            cursor.execute(create.format(Identifier(name), Identifier(self.table)))
            for batch in batches:
                columns = SQL(", ").join(map(Identifier, batch.schema.names))
                load = SQL("copy {} ({}) from stdin").format(Identifier(name), columns)
                with cursor.copy(load) as copy:
                    for row in zip(*batch.to_pydict().values(), strict=True):
                        copy.write_row(row)
        return name

    def commit(self, commit_id, parts):
        with psycopg.connect() as database:
            # A second committer waits here for the first, and then inserts nothing.
            record = "insert into podreduce_commits values (%s) on conflict do nothing"
            if database.execute(record, [f"{commit_id} {self.table}"]).rowcount:
                for part in parts:
                    move = SQL("insert into {0} table {1}; drop table {1}")
                    database.execute(move.format(Identifier(self.table), Identifier(part)))

    def clean_up(self, prefix):
        with psycopg.connect(autocommit=True) as database:
            left = "select tablename from pg_tables where starts_with(tablename, %s)"
            for (name,) in database.execute(left, [prefix]).fetchall():
                database.execute(SQL("drop table if exists {}").format(Identifier(name)))


payments = podreduce.read("payments", format="csv", types={"cents": "int"})
balances = payments.aggregate(by="account", cents="sum(cents)")
job = podreduce.Job(balances.write("balances", sink=PostgresTable), name="balances")

if __name__ == "__main__":
    job.run()
