"""Sail runs Spark's jobs, on a server in this process."""

from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

from .spark_jobs import exact_dedup, sql, wordcount  # noqa: F401


def start():
    server = SparkConnectServer()
    server.start()
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").create()
    spark.server = server  # It stops once nothing refers to it.
    return spark
