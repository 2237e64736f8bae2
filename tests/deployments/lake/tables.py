"""The tables that Spark writes for the tests, and a way to run it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.deployments.tools import SPARK

ROWS = """SELECT id, cast(id % 7 AS int) n, if(id % 5 = 0, null, concat('é', id)) s,
    cast(id / 4 AS float) f, cast(id / 8 AS decimal(9,3)) money, id % 2 = 0 flag,
    date_add(date'2026-01-30', cast(id % 3 AS int)) day,
    timestampadd(HOUR, id % 4 * 9, timestamp'2026-01-01 00:00:00.123456') at,
    timestamp_ntz'2026-01-01 10:00:00.000001' naive, cast('ab' AS binary) raw,
    element_at(array('a b', 'x/y=%2F+:', null), cast(id % 3 + 1 AS int)) kind,
    named_struct('a', id, 'b', named_struct('c', 'deep')) nest,
    array(named_struct('x', id, 'y', 1)) items, map('k', named_struct('v', id)) tags
    FROM range({}, {})"""
FIRST, SECOND, THIRD = (ROWS.format(start, start + 60) for start in (0, 60, 120))
RENAMES = [
    "ALTER TABLE {t} RENAME COLUMN s TO text",
    "ALTER TABLE {t} RENAME COLUMN n TO s",
    "ALTER TABLE {t} RENAME COLUMN nest.b.c TO d",
    "ALTER TABLE {t} RENAME COLUMN items.element.x TO z",
    "ALTER TABLE {t} RENAME COLUMN tags.value.v TO w",
    "ALTER TABLE {t} DROP COLUMN f",
    "ALTER TABLE {t} ADD COLUMNS (f string, nest.extra int)",
]
MORE, DELETE = f"INSERT INTO {{t}} {SECOND}", "DELETE FROM {t} WHERE id % 4 = 1"
UPDATE = "UPDATE {t} SET n = 100 WHERE id % 10 = 2"
WIDEN = "ALTER TABLE {t} ALTER COLUMN n TYPE bigint"
MERGE_ON_READ = "'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read'"


def created(clauses, *steps):
    return [f"CREATE TABLE {{t}} USING {{format}} {clauses} AS {FIRST}", *steps]


DELTA = {
    "partitioned": created("PARTITIONED BY (kind, at, flag)", MORE, DELETE),
    "multipart": created(
        "PARTITIONED BY (day) TBLPROPERTIES ('delta.checkpointInterval'=2)",
        "SET spark.databricks.delta.checkpoint.partSize=2",
        MORE,
        DELETE,
        "RESET spark.databricks.delta.checkpoint.partSize",
        f"INSERT INTO {{t}} {THIRD}",
    ),
    "v2": created(
        "TBLPROPERTIES ('delta.checkpointInterval'=2, 'delta.checkpointPolicy'='v2')",
        MORE,
        DELETE,
        f"INSERT INTO {{t}} {THIRD}",
    ),
    "by_name": created(
        "PARTITIONED BY (day) TBLPROPERTIES ('delta.columnMapping.mode'='name')",
        *RENAMES,
        "ALTER TABLE {t} RENAME COLUMN day TO dt",
    ),
    "by_id": created("TBLPROPERTIES ('delta.columnMapping.mode'='id')", *RENAMES[:3]),
    "vectors": created(
        "PARTITIONED BY (day) TBLPROPERTIES ('delta.enableDeletionVectors'=true, "
        "'delta.enableChangeDataFeed'=true)",
        MORE,
        DELETE,
        UPDATE,
    ),
    "widened": created("TBLPROPERTIES ('delta.enableTypeWidening'=true)", WIDEN, MORE),
}
ICEBERG = {
    "hidden": created("PARTITIONED BY (days(at), bucket(2, id), truncate(1, kind))", MORE, DELETE),
    "evolved": created(
        "PARTITIONED BY (kind)",
        "ALTER TABLE {t} ADD PARTITION FIELD months(day)",
        MORE,
        WIDEN,
        *RENAMES,
    ),
    "v1": created("PARTITIONED BY (day) TBLPROPERTIES ('format-version'=1)", MORE),
    "positions": created(
        f"PARTITIONED BY (day) TBLPROPERTIES ({MERGE_ON_READ}, "
        "'write.delete.granularity'='partition')",
        MORE,
        DELETE,
        UPDATE,
    ),
    "vectors": created(
        f"TBLPROPERTIES ({MERGE_ON_READ}, 'format-version'=3)", MORE, DELETE, UPDATE
    ),
    "equality": created(
        "PARTITIONED BY (flag)",
        ["delete_equal", "{t}", "SELECT 3 n", "flag=true"],
        ["delete_equal", "{t}", "VALUES (1, 'é1'), (5, null), (2, null) t(n, s)", "flag=false"],
        MORE,
        "ALTER TABLE {t} DROP PARTITION FIELD flag",
        ["delete_equal", "{t}", "VALUES (8L), (9L), (61L), (130L) t(id)", None],
        f"INSERT INTO {{t}} {THIRD}",
        *RENAMES[:2],
    ),
    "orc": created(f"TBLPROPERTIES ({MERGE_ON_READ}, 'write.format.default'='orc')", *RENAMES[:3]),
}
TABLES = {"delta": DELTA, "iceberg": ICEBERG}


def name_in_spark(folder, format, name):
    return f"delta.`{folder}/delta/{name}`" if format == "delta" else f"ice.iceberg.{name}"


def steps_that_write(folder):
    """Each table is at `folder/format/name`, and what Spark reads in it is saved beside them."""
    for format, tables in TABLES.items():
        for name, steps in tables.items():
            table = name_in_spark(folder, format, name)
            saved = ["save", f"{format}-{name}", "SELECT * FROM {t}"]
            text = json.dumps([*steps, saved])
            yield from json.loads(text.replace("{t}", table).replace("{format}", format))


def run_spark(folder, steps):
    (folder / "steps.json").write_text(json.dumps(list(steps)))
    script = Path(__file__).with_name("spark_steps.py")
    environment = os.environ | {
        "PYTHONPATH": str(SPARK),
        "SPARK_HOME": str(SPARK / "pyspark"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
    }
    command = [sys.executable, script, folder, folder / "steps.json"]
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stdout[-1000:] + done.stderr[-6000:]
