"""`podreduce submit`."""

from pathlib import Path
from typing import Any

import click

from podreduce_operator.cli.options import cluster_options, job_options
from podreduce_operator.cli.printing import print_manifest, print_object
from podreduce_operator.cli.waiting import notify, wait_on_cluster
from podreduce_operator.client.manifest import load_job, named
from podreduce_operator.client.submission import Submission, cluster_for
from podreduce_operator.monitor.progress import exit_code


@click.command()
@job_options
@click.option("--name", help="The job's name. A name that ends in - gets a random suffix.")
@click.option("--wait", is_flag=True, help="Show progress, and exit with the job's exit code.")
@click.option(
    "--replace",
    is_flag=True,
    help="Replace an ended job of this name, unless this is a retry of a run that succeeded.",
)
@click.option(
    "--staging",
    metavar="URL",
    help="A folder for files that are too large for a ConfigMap. [default: beside the output]",
)
@click.option("--dry-run", is_flag=True, help="Print the manifest instead of submitting it.")
@click.option("-o", "style", type=click.Choice(["name", "json", "yaml"]), help="The output format.")
@cluster_options
def submit(
    job: Path,
    *,
    name: str | None,
    wait: bool,
    replace: bool,
    staging: str | None,
    dry_run: bool,
    style: str | None,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    **overrides: Any,
) -> None:
    """Run a job on the cluster.

    JOB is a manifest or a Python file. Submitting an identical job under the same name attaches to
    the existing one. A pipeline attaches to one that has succeeded only with --name. With --wait,
    exits with 0 on success, 1 for a failed job and 2 for an invalid one.
    """
    loaded = named(load_job(job, **overrides), job, name)
    if dry_run:
        metadata = ({"namespace": namespace} if namespace else {}) | loaded.metadata
        print_manifest(loaded._replace(metadata=metadata), style or "yaml", staging)
        return

    cluster = cluster_for(loaded, namespace, context=context, kubeconfig=kubeconfig)
    submission = Submission(loaded, cluster, staging, notify)
    is_pipeline = bool(loaded.spec.origin.modules)
    submitted = submission.submit(replace=replace, names_run=bool(name) or not is_pipeline)
    # The name is of use at once. The whole object is of more use with its final status.
    prints_at_the_end = wait and style in ("json", "yaml")
    if not prints_at_the_end:
        print_object(submitted, style or "name")
    if wait:
        status = wait_on_cluster(submission).status
        if prints_at_the_end:
            final = {"status": status.model_dump(mode="json", exclude_none=True)}
            print_object(submitted | final, style or "")
        raise SystemExit(exit_code(status))
