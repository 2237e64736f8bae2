"""`podreduce validate`."""

from pathlib import Path
from typing import Any

import click

from podreduce.model.terminal import plain
from podreduce_operator.cli.options import cluster_options, job_options
from podreduce_operator.client.manifest import defines_job, load_job, named
from podreduce_operator.client.shipment import prepare_shipment
from podreduce_operator.client.submission import cluster_for, create, manifest_of


@click.command()
@job_options
@click.option("--server", is_flag=True, help="Also send it to the API server as a dry run.")
@cluster_options
def validate(
    job: Path,
    *,
    server: bool,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    **overrides: Any,
) -> None:
    """Check a job without running it.

    JOB is a manifest or a Python file. Its code is loaded, so the top level runs. Exits with 2 for
    an invalid job.
    """
    from podreduce_operator.local.checking import check_code

    if job.suffix == ".py" and (overrides["inputs"] or overrides["output"] or not defines_job(job)):
        overrides["inputs"] = overrides["inputs"] or ("input",)
        overrides["output"] = overrides["output"] or "output"
    loaded = named(load_job(job, **overrides), job)
    unchecked = check_code(loaded.spec)
    if server:
        cluster = cluster_for(loaded, namespace, context=context, kubeconfig=kubeconfig)
        manifest = manifest_of(loaded._replace(spec=prepare_shipment(loaded.spec).spec))
        create(cluster, manifest, dry_run=True)
    click.echo(plain(f"{job} is valid" + (f", but {unchecked}" if unchecked else "")))
