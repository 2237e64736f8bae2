"""A job's progress and closing summary on the terminal, wherever it runs."""

from typing import TYPE_CHECKING, Any

import click

from podreduce.model.spec.job import JobSpec
from podreduce.model.terminal import plain
from podreduce_operator.monitor.progress import OnProgress, closing_summary, show_progress
from podreduce_operator.monitor.view import JobView

if TYPE_CHECKING:
    from podreduce_operator.client.submission import Submission


def notify(line: str) -> None:
    click.echo(plain(line), err=True)


def run_here(
    spec: JobSpec, name: str, slots: int | None, *watchers: OnProgress, **debugging: Any
) -> JobView:
    from podreduce_operator.local.debugging import Debugging, run_locally

    finished = run_locally(spec, name, slots, Debugging(**debugging), *watchers)
    click.echo(closing_summary(finished.view), err=True)
    if finished.profile:
        notify(finished.profile)
    return finished.view


def wait_on_cluster(submission: "Submission") -> JobView:
    try:
        with show_progress(on_cluster=True) as on_progress:
            view = submission.wait(on_progress)
    except KeyboardInterrupt:
        name = submission.name
        notify(f"{name} is still running. To stop it: kubectl delete mapreducejob {name}")
        raise SystemExit(130) from None
    # For a command, the cause is often only in what it printed.
    if (failure := view.status.failure) and failure.log:
        notify(f"The failed attempt printed:\n{failure.log.rstrip()}")
    click.echo(closing_summary(view), err=True)
    return view
