"""The job of benchmarks/spot.py, on PySpark's RDDs."""

import time

from pyspark import SparkContext


def start():
    return SparkContext()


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
    executors = spark._jsc.sc().statusStore().executorList(False)
    attempts = sum(executors.apply(n).totalTasks() for n in range(executors.size()))
    print(f"\n{attempts} attempts", flush=True)
