# Reads a table through a reader class, a range of ids for each map task, and sums it by account.
# SQLite stands for any database: `path` is whatever the class needs in order to connect.
apiVersion: podreduce.io/v1alpha1
kind: MapReduceJob
metadata:
  name: database
spec:
  inputs:
    - path: /data/bank.sqlite
      reader: Payments
  output:
    path: hdfs://namenode:8020/balances
    format: csv
    columns: [account, cents]
  steps:
    - reducer: {aggregate: sum}
  code: |
    import sqlite3
    from contextlib import closing

    IDS_PER_SPLIT = 100_000

    class Payments:
        may_be_empty = True  # A table with no rows gives an empty output.

        def __init__(self, path):
            self.path = path

        def splits(self):
            [(low, high)] = self.query("select min(id), max(id) from payments")
            return [] if low is None else range(low, high + 1, IDS_PER_SPLIT)

        def read(self, low):
            sql = "select account, cents from payments where id >= ? and id < ? order by id"
            return self.query(sql, low, low + IDS_PER_SPLIT)

        def query(self, sql, *arguments):
            with closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as database:
                yield from database.execute(sql, arguments)
