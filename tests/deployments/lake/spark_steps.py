"""Runs under the Spark that has Delta and Iceberg: `spark_steps.py FOLDER STEPS.json`.

A step is an SQL statement, `["save", name, query]`, which leaves the query's result in
`FOLDER/answers/name` as plain Parquet, or `["delete_equal", table, query, partition]`.
"""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

FOLDER = Path(sys.argv[1])
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:-UseContainerSupport",
    "spark.ui.enabled": "false",
    "spark.sql.warehouse.dir": str(FOLDER / "warehouse"),
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.ice.type": "hadoop",
    "spark.sql.catalog.ice.cache-enabled": "false",
    "spark.sql.catalog.ice.warehouse": str(FOLDER),
}


def save(name, query):
    spark.sql(query).write.mode("overwrite").parquet(str(FOLDER / "answers" / name))


def delete_equal(name, query, partition):
    """Spark's SQL never writes an equality delete file, as Flink does, so Iceberg's API adds it."""
    iceberg = spark._jvm.org.apache.iceberg
    table = iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)
    rows = spark.sql(query)
    ids = spark.sparkContext._gateway.new_array(spark._jvm.int, len(rows.columns))
    for number, column in enumerate(rows.columns):
        ids[number] = table.schema().findField(column).fieldId()
        rows = rows.withMetadata(column, {"parquet.field.id": ids[number]})
    folder = Path(table.location(), "data", f"deletes-{table.currentSnapshot().snapshotId()}")
    rows.coalesce(1).write.parquet(str(folder))
    (file,) = folder.glob("*.parquet")
    deletes = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(ids)
    deletes = deletes.withPath(str(file)).withFileSizeInBytes(file.stat().st_size)
    deletes = deletes.withPartitionPath(partition) if partition else deletes
    table.newRowDelta().addDeletes(deletes.withRecordCount(rows.count()).build()).commit()


with SparkSession.builder.master("local[1]").config(map=SETTINGS).getOrCreate() as spark:
    for step in json.loads(Path(sys.argv[2]).read_text()):
        print(step, flush=True)
        if isinstance(step, str):
            spark.sql(step).collect()
        else:
            {"save": save, "delete_equal": delete_equal}[step[0]](*step[1:])
