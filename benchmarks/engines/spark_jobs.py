"""PySpark's DataFrames. The master and the memory come from PYSPARK_SUBMIT_ARGS."""

import re
import zlib

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

from . import is_prose, tables

DOCUMENT = "id long, origin long, url string, language string, text string"
BANDS, HASHES_IN_BAND = 14, 8


def start():
    spark = SparkSession.builder.getOrCreate()
    spark.conf.set("spark.sql.shuffle.partitions", 4 * spark.sparkContext.defaultParallelism)
    return spark


def sql(spark, output, source, query):
    answer(spark, source, query).write.parquet(output, compression="snappy")


def answer(spark, source, query):
    for name, path in tables(query, source).items():
        spark.read.parquet(path).createOrReplaceTempView(name)
    return spark.sql(query)


def exact_dedup(spark, output, source):
    documents = spark.read.json(source, DOCUMENT)
    documents.dropDuplicates(["text"]).write.parquet(output, compression="snappy")


def wordcount(spark, output, source):
    words = spark.read.text(source).select(f.explode(f.split("value", " ")).alias("word"))
    words.groupBy("word").count().write.csv(output, sep="\t", header=False)


def corpus(spark, output, source):
    """MinHash is in numpy, and the driver finds the groups among the few documents that match."""
    prose = f.udf(is_prose, "boolean", useArrow=False)("text")
    documents = spark.read.json(source, DOCUMENT).withColumn("prose", prose).cache()
    documents.where("not prose").drop("prose").write.json(f"{output}/rejects", compression="gzip")
    distinct = documents.where("prose").drop("prose").dropDuplicates(["text"]).cache()
    bands = distinct.select("id", "text").rdd.mapPartitions(_bands).toDF("id long, band long")
    matches = bands.groupBy("band").agg(f.collect_list("id").alias("ids")).where("size(ids) > 1")
    copies = _copies(row.ids for row in matches.select("ids").distinct().collect())
    kept = distinct.join(f.broadcast(spark.createDataFrame(copies, "id long")), "id", "anti")
    languages = kept.groupBy("language").agg(f.count("*").alias("n"), f.sum(f.length("text")))
    languages.orderBy(f.desc("n")).write.csv(f"{output}/languages", header=True)
    kept.orderBy(f.rand(1)).write.parquet(f"{output}/shards")


def _bands(documents):
    import numpy as np

    factors = np.random.default_rng(0).integers(2**64, size=(BANDS, HASHES_IN_BAND), dtype="u8") | 1
    for number, text in documents:
        words = np.array([*map(zlib.crc32, re.findall(rb"\w+", text.lower().encode()))], "u8")
        shingles = np.convolve(words, factors[0, :5], "valid")
        least = np.multiply.outer(factors, shingles).min(axis=2)
        yield from ((number, band) for band in least.sum(axis=1).view("i8").tolist())


def _copies(matches):
    parents = {}

    def root(number):
        while number in parents:
            number = parents[number]
        return number

    for ids in matches:
        first, *others = sorted(set(map(root, ids)))
        parents |= dict.fromkeys(others, first)
    return [(number,) for number in parents]
