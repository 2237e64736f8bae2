"""Installs the servers of these tests: `python -m tests.deployments.tools`."""

import subprocess
from pathlib import Path

from tests.testbed.install import create_conda_prefix
from tests.testbed.tools import TOOLS

HOME = TOOLS / "deployments"
BIN = HOME / "conda" / "bin"
"""Java 8, which the older releases of Hadoop need, and MinIO with its client."""
RELEASES = ("2.7.7", "2.10.2", "3.1.1", "3.3.6")
ROUTER_RELEASE = "3.3.6"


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


if __name__ == "__main__":
    install()
