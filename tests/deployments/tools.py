"""Installs the servers of these tests: `python -m tests.deployments.tools`."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from tests.testbed.install import create_conda_prefix
from tests.testbed.tools import TOOLS

HOME = TOOLS / "deployments"
BIN = HOME / "conda" / "bin"
"""Java 8, which the older releases of Hadoop need, and MinIO with its client."""
RELEASES = ("2.7.7", "2.10.2", "3.1.1", "3.3.6")
ROUTER_RELEASE = "3.3.6"
SPARK = HOME / "spark"
"""A release of Spark that both Delta and Iceberg support, with their jars among its own."""
SPARK_RELEASE = "4.1.4"
LAKE_JARS = (
    "io.delta:delta-spark_4.1_2.13:4.4.1",
    "io.delta:delta-storage:4.4.1",
    "io.delta:delta-kernel-api:4.4.1",
    "io.delta:delta-kernel-defaults:4.4.1",
    "io.delta:delta-kernel-unitycatalog:4.4.1",
    "io.unitycatalog:unitycatalog-client:0.6.0",
    "io.unitycatalog:unitycatalog-hadoop:0.6.0",
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
)
REST_CATALOG = HOME / "rest-catalog"


def jars_of(release: str) -> Path:
    return HOME / f"hadoop-{release}"


def install() -> None:
    if not BIN.exists():
        create_conda_prefix(BIN.parent, "openjdk=8", "minio-server", "minio-client")
    for release in RELEASES:
        if not jars_of(release).exists():
            partial = HOME / f"partial-{release}"
            pom = Path(__file__).with_name("pom.xml")
            maven = ["mvn", "--batch-mode", "--quiet", "--file", str(pom), f"-Dhadoop={release}"]
            profile = ["-Prouter"] if release == ROUTER_RELEASE else []
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            goal.append("-DexcludeGroupIds=org.ow2.asm")  # It clashes with Hadoop 2's Jersey.
            subprocess.run([*maven, *profile, *goal, f"-DoutputDirectory={partial}"], check=True)
            partial.rename(jars_of(release))


def install_lake() -> None:
    maven, partial = ["mvn", "--batch-mode", "--quiet"], HOME / "partial-lake"
    if not SPARK.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", partial]
        subprocess.run([*pip, f"pyspark=={SPARK_RELEASE}"], check=True)
        for jar in LAKE_JARS:
            copy = ["dependency:copy", f"-Dartifact={jar}"]
            subprocess.run([*maven, *copy, f"-DoutputDirectory={partial}/pyspark/jars"], check=True)
        partial.rename(SPARK)
    if not REST_CATALOG.exists():
        copy = [
            "--file",
            Path(__file__).with_name("lake") / "pom.xml",
            "dependency:copy-dependencies",
        ]
        subprocess.run([*maven, *copy, f"-DoutputDirectory={partial}"], check=True)
        partial.rename(REST_CATALOG)


def spark_avro_jar() -> Path:
    """For the installed PySpark, which lacks it."""
    release = version("pyspark")
    if not (jar := HOME / f"spark-avro_2.13-{release}.jar").exists():
        copy = ["dependency:copy", f"-Dartifact=org.apache.spark:spark-avro_2.13:{release}"]
        subprocess.run(
            ["mvn", "--batch-mode", "--quiet", *copy, f"-DoutputDirectory={HOME}"], check=True
        )
    return jar


if __name__ == "__main__":
    install()
    install_lake()
