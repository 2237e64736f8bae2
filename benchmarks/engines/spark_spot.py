"""The job of benchmarks/spot.py, on PySpark's RDDs."""

import time

from pyspark import SparkContext


def start():
    spark = SparkContext()
    spark.setLogLevel("INFO")  # The log is where attempts are counted.
    return spark


def waiting(spark, output, *sizes):
    maps, map_seconds, reducers, reduce_seconds, keys, value_bytes = map(int, sizes)

    def mapper(_):
        time.sleep(map_seconds)
        return ((key, "x" * value_bytes) for key in range(keys))

    def reducer(group):
        time.sleep(reduce_seconds * reducers / keys)
        return f"{group[0]}\t{sum(map(len, group[1]))}"

    pairs = spark.parallelize(range(maps), maps).flatMap(mapper)
    pairs.groupByKey(reducers).map(reducer).saveAsTextFile(output)
