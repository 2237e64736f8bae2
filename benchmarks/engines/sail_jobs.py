"""Sail runs Spark's jobs, on a server in this process."""

from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession
from pyspark.sql.functions import lit

from .spark_jobs import answer, exact_dedup, wordcount  # noqa: F401


def start():
    server = SparkConnectServer()
    server.start()
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").create()
    spark.server = server  # It stops once nothing refers to it.
    return spark


def sql(spark, output, source, query):
    rows = answer(spark, source, query)
    # Sail deals rows out to several files, which loses their order, but a partition is one file.
    in_one_file = rows.withColumn("all", lit(0)).write.partitionBy("all")
    (in_one_file if "order by" in query else rows.write).parquet(output, compression="snappy")
