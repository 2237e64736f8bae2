"""Where the installed programs and jars are, and how to start Hadoop's classes from them."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path

PROJECT = Path(__file__).parents[2]
VERSION = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
TOOLS = Path(os.environ.get("PODREDUCE_TOOLS", "/var/tmp/podreduce-tools"))
BIN = TOOLS / "conda" / "bin"
"""kubectl, helm, Kubernetes' daemons, etcd and weed. Debian's programs are on the usual PATH."""
JARS = TOOLS / "jars"

QUICK_START = ("-XX:TieredStopAtLevel=1",)
"""JVM options for a command that ends within seconds."""


def java_command(
    main_class: str, *arguments: str, conf: Path | None = None, options: Sequence[str] = ()
) -> list[str]:
    """The command that runs a Hadoop class. `conf` holds core-site.xml; `options` go to the JVM."""
    folders = [conf] if conf else []
    return [
        "java",
        "-Xmx1g",
        "-XX:+UseSerialGC",
        "-XX:-UseContainerSupport",  # Looking for cgroups throws on the cluster's hosts.
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        *options,
        "-classpath",
        os.pathsep.join(map(str, [*folders, JARS / "*"])),
        main_class,
        *arguments,
    ]
