"""`podreduce status`."""

import time
from collections.abc import Iterator

import click

from podreduce.model.kube import JOBS, Body
from podreduce.model.terminal import aligned, plain
from podreduce_operator.cli.options import cluster_options
from podreduce_operator.cli.printing import print_object
from podreduce_operator.client.activity import running_attempts, warning_events
from podreduce_operator.client.kube import Cluster
from podreduce_operator.cluster.names import JobRef
from podreduce_operator.monitor.facts import JobFacts
from podreduce_operator.monitor.findings import findings
from podreduce_operator.monitor.progress import describe_failure, describe_times, figures, step_rows
from podreduce_operator.monitor.view import JobView
from podreduce_operator.monitor.wording import describe_seconds

MAX_LISTED = 5
_COLUMNS = ("NAMESPACE", "NAME", "PHASE", "MAPS", "REDUCES", "DURATION", "AGE", "MESSAGE")


@click.command()
@click.argument("name", required=False)
@click.option("-A", "--all-namespaces", is_flag=True, help="List the jobs of every namespace.")
@click.option("-o", "--output", "style", type=click.Choice(["name", "json", "yaml"]))
@cluster_options
def status(
    name: str | None, all_namespaces: bool, style: str | None, **connection: str | None
) -> None:
    """List jobs, or show one job's progress.

    With NAME, it also explains why the job is waiting, is slow or has failed.
    """
    cluster = Cluster(**connection)
    if name and style:
        print_object(cluster.job(name), style)
    elif name:
        click.echo("\n".join(_describe(cluster, cluster.job(name))))
    else:
        jobs = cluster.list(JOBS.at(None if all_namespaces else cluster.namespace))
        if style:
            print_object({"apiVersion": "v1", "kind": "List", "items": jobs}, style)
        elif jobs:
            click.echo("\n".join(_table(jobs, all_namespaces)))
        else:
            where = "any namespace" if all_namespaces else f"namespace {cluster.namespace}"
            click.echo(f"There are no jobs in {where}.", err=True)


def _table(jobs: list[Body], all_namespaces: bool) -> list[str]:
    rows: list[tuple[str, ...]] = [_COLUMNS]
    for view in sorted(map(JobView.of, jobs), key=lambda view: view.created_at):
        now = view.status
        times = map(describe_seconds, (round(view.seconds), round(time.time() - view.created_at)))
        message = now.failure.reason if now.failure else now.message[:80]
        progress = (now.phase, now.maps.summary, now.reduces.summary)
        rows.append((view.namespace, view.name, *progress, *times, message))
    return aligned([row if all_namespaces else row[1:] for row in rows])


def _describe(cluster: Cluster, job: Body) -> Iterator[str]:
    view = JobView.of(job)
    facts, now, workers = JobFacts(view), view.status, view.status.workers
    yield f"{view.name}: {now.phase} after {describe_seconds(facts.seconds)}"
    if now.message:
        yield f"  {plain(now.message)}"
    rows: list[tuple[str, ...]] = []
    if not now.phase.finished:
        slots = f"{workers.busy_slots} of {workers.slots} slots busy"
        rows.append(("workers", f"{workers.ready} ready, {workers.starting} starting; {slots}"))
    if now.maps.total:
        rows += [("time", ", ".join(describe_times(facts.times))), *step_rows(now)]
        rows += [("maps", now.maps.summary), ("reduces", now.reduces.summary), *figures(now)]
    yield from aligned(rows, "  ")
    yield from _section("Findings", [(str(finding),) for finding in findings(facts)])
    if not now.phase.finished:
        yield from _section("Longest running attempts", _running(cluster, JobRef.of(job)))
    yield from _section("Latest warnings", _warnings(cluster, JobRef.of(job)))
    if now.failure:
        yield from _section(
            "Last lines printed", [(line,) for line in now.failure.log.splitlines()]
        )
        yield f"\nIt {describe_failure(view)}"


def _section(title: str, rows: list[tuple[str, ...]]) -> list[str]:
    return [f"\n{title}:", *aligned(rows, "  ")] if rows else []


def _running(cluster: Cluster, job: JobRef) -> list[tuple[str, ...]]:
    return [
        (p.attempt, describe_seconds(p.seconds), f"{p.phase} {p.fraction:.0%}", pod, p.status)
        for p, pod in running_attempts(cluster, job)[:MAX_LISTED]
    ]


def _warnings(cluster: Cluster, job: JobRef) -> list[tuple[str, ...]]:
    events = warning_events(cluster, job)[-MAX_LISTED:]
    return [(event.get("reason", ""), event.get("message", "")[:300]) for event in events]
