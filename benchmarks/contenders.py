"""Runs one workload once on this machine, by podreduce or by a peer."""

import functools
import re
import subprocess
import venv
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

import xxhash

from benchmarks.machine import CORES, PODREDUCE, WORK, Usage, measure
from benchmarks.results import podreduce_version
from benchmarks.workloads import Workload, run_locally
from podreduce.model.quantity import MIB

ENVIRONMENT = WORK / "peers"
ENGINES = Path(__file__).with_name("engines")


class Peer(NamedTuple):
    module: str
    """In engines/."""
    package: str
    takes_sql: bool = False

    def arguments(self, workload: Workload, outputs: object, source: object) -> list[str]:
        """Those of `python -m engines`."""
        job, more = (
            ("sql", [workload.sql]) if self.takes_sql and workload.sql else (workload.job, [])
        )
        return [self.module, job, str(outputs), str(source), *more]


PEERS = {
    "duckdb": Peer("duckdb_jobs", "duckdb", takes_sql=True),
    "polars": Peer("polars_jobs", "polars", takes_sql=True),
    "daft": Peer("daft_jobs", "daft", takes_sql=True),
    "sail": Peer("sail_jobs", "pysail", takes_sql=True),
    "spark": Peer("spark_jobs", "pyspark", takes_sql=True),
    "dask": Peer("dask_jobs", "dask"),
    "ray": Peer("ray_jobs", "ray"),
    "dask-bag": Peer("dask_bag_jobs", "dask"),
    "datatrove": Peer("datatrove_jobs", "datatrove"),
    "pool": Peer("pool_jobs", "pyarrow"),
}


@functools.cache
def version(contender: str) -> str:
    """Changes with the contender's release or source, and with its jobs."""
    if not (peer := PEERS.get(contender)):
        return podreduce_version()
    packages = [*map(str, environment().glob("lib/*/site-packages"))]
    [installed] = distributions(name=peer.package, path=packages)
    jobs = xxhash.xxh32_hexdigest((ENGINES / f"{peer.module}.py").read_bytes())
    return f"{installed.version} {jobs}"


def run(
    contender: str, workload: Workload, source: Path, scratch: Path, limit: float
) -> dict[str, float]:
    """Writes to `output` in `scratch`. Only a peer is held to the limit."""
    output, style = scratch / "output", contender.removeprefix("podreduce-")
    if peer := PEERS.get(contender):
        outputs = f"{scratch / 'cold'},{output}" if contender in workload.warm else output
        program = [environment() / "bin" / "python", "-m", "benchmarks.engines"]
        command = [*program, *peer.arguments(workload, outputs, source)]
        usage = measure(command, _variables(scratch), limit * (1 + (contender in workload.warm)))
        ends = [float(end) for end in re.findall(r"^finished at (\S+)", usage.printed, re.M)]
        spans = (end - start for start, end in zip([usage.started, *ends], ends, strict=False))
        return _figures(usage) | {"seconds": min(spans)}
    if style != "pipeline":
        return _figures(run_locally(workload.spec(style, [source], output), scratch))
    return _figures(measure([PODREDUCE, "run", *workload.pipeline_arguments(source, output)]))


def _figures(usage: Usage) -> dict[str, float]:
    return {"seconds": usage.seconds, "CPU": usage.cpu_seconds, "peak MiB": usage.peak_bytes / MIB}


@functools.cache
def environment() -> Path:
    requirements = ENGINES / "requirements.txt"
    receipt, wanted = ENVIRONMENT / "receipt", requirements.read_text()
    if not receipt.exists() or receipt.read_text() != wanted:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
        install = [ENVIRONMENT / "bin" / "pip", "install", "--quiet", "-r", requirements]
        subprocess.run(install, check=True)
        receipt.write_text(wanted)
    return ENVIRONMENT


def _variables(scratch: Path) -> dict[str, str]:
    # Without this file in its home, Ray probes the clouds' metadata addresses.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    spark = f"--master local[{CORES}] --driver-memory 4g --conf spark.ui.enabled=false"
    return {
        "HOME": str(scratch),
        "DASK_TEMPORARY_DIRECTORY": str(scratch),
        "PYSPARK_PYTHON": str(ENVIRONMENT / "bin" / "python"),
        "PYSPARK_SUBMIT_ARGS": f"{spark} pyspark-shell",
        "SPARK_HOME": str(next(ENVIRONMENT.glob("lib/*/site-packages/pyspark"))),
        "SPARK_LOCAL_DIRS": str(scratch),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Or it looks for a route out.
        "RAY_USAGE_STATS_ENABLED": "0",
        "DO_NOT_TRACK": "1",  # Daft reports its use otherwise.
        "DAFT_PROGRESS_BAR": "0",
    }
