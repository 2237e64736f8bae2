"""The arguments by which several commands are told about a job, or a cluster."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

_FORMATS = "text, csv, jsonl, parquet, orc, avro, hivetext, delta, iceberg"


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


# The arguments of `manifest.load_job`. Those that are given override a manifest's.
job_options = together(
    click.argument("job", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option(
        "-i", "--input", "inputs", multiple=True, help="A file, folder or glob. May be repeated."
    ),
    click.option("--output", help="The output folder."),
    click.option("--input-format", help=f"{_FORMATS}, sequencefile or wholefile."),
    click.option("--output-format", help=f"One of {_FORMATS}."),
    click.option("--overwrite", is_flag=True, help="Replace an earlier job's output."),
    click.option("--reducers", type=int, help="The number of reduce tasks in the last step."),
    click.option(
        "--file",
        "files",
        multiple=True,
        metavar="PATH",
        help="Ship a file or folder to the tasks' working folder. May be repeated.",
    ),
    click.option(
        "-p",
        "--param",
        "params",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set an entry of podreduce.params. VALUE is JSON or a plain string. May be repeated.",
    ),
    click.option(
        "--resumable", is_flag=True, help="Keep finished work on failure, and resume from it."
    ),
    click.option(
        "--redo",
        multiple=True,
        metavar="STEP",
        help="When resuming, run this step and those that depend on it again. May be repeated.",
    ),
    click.option(
        "--keep-finished",
        is_flag=True,
        help="When resuming, reuse finished steps although the code has changed.",
    ),
)

# The arguments of `kube.Cluster`.
cluster_options = together(
    click.option("-n", "--namespace", help="The namespace. [default: the context's]"),
    click.option("--context", help="The kubeconfig context to use."),
    click.option("--kubeconfig", metavar="FILE", help="[default: $KUBECONFIG or ~/.kube/config]"),
)
