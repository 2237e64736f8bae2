"""Where a job that was written for Hadoop goes: this machine, a cluster, or standard output."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from podreduce_operator.cli.options import cluster_options, together

if TYPE_CHECKING:
    from podreduce.model.status import JobStatus
    from podreduce_operator.compat.streaming import Translated

# The fields of `Destination`.
destination_options = together(
    click.option("--submit", is_flag=True, help="Run on the cluster, and wait for the result."),
    click.option("--manifest", is_flag=True, help="Print the MapReduceJob instead of running it."),
    click.option(
        "--settings",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A YAML file with more fields for the spec, such as workers and hdfs.",
    ),
    click.option("--slots", type=click.IntRange(1, 256), help="Parallel tasks in a local run."),
    cluster_options,
)


@dataclass(frozen=True)
class Destination:
    submit: bool
    manifest: bool
    settings: Path | None
    slots: int | None
    namespace: str | None
    context: str | None
    kubeconfig: str | None

    @property
    def is_cluster(self) -> bool:
        return self.submit or self.manifest

    def warm_up(self) -> None:
        """The slots' imports run while this process does its own."""
        if not self.is_cluster:
            from podreduce.tracker.forking import start_fork_server

            start_fork_server()

    def execute(self, translated: "Translated") -> "JobStatus":
        """Printing the manifest ends the command."""
        from podreduce_operator.cli.waiting import notify, run_here, wait_on_cluster
        from podreduce_operator.client.translated import job_of

        if translated.ignored:
            notify(f"Ignored, as they only tune Hadoop: {', '.join(translated.ignored)}")
        job = job_of(translated, self.settings)
        if self.manifest:
            from podreduce_operator.cli.printing import print_manifest

            print_manifest(job, "yaml")
            raise SystemExit(0)
        if not self.submit:
            return run_here(job.spec, translated.name, self.slots).status

        from podreduce_operator.client.kube import Cluster
        from podreduce_operator.client.submission import Submission

        cluster = Cluster(self.namespace, self.context, self.kubeconfig)
        submission = Submission(job, cluster, notify=notify)
        submission.submit()
        notify(f"mapreducejob/{submission.name}")
        return wait_on_cluster(submission).status
