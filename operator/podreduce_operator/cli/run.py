"""`podreduce run`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from podreduce.tracker.forking import start_fork_server
from podreduce_operator.cli.options import job_options


@click.command()
@job_options
@click.option("--slots", type=click.IntRange(1, 256), help="Parallel tasks. [default: all cores]")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the job's web page to this HTML file, whether it succeeds or fails.",
)
@click.option("--ui", is_flag=True, help="Serve the job's live web page, until Ctrl-C.")
@click.option(
    "--debug",
    is_flag=True,
    help="Run in one process, so that breakpoint() works, and open pdb on an exception.",
)
@click.option(
    "--sample",
    type=float,
    metavar="FRACTION",
    help="Run on this fraction of the input, such as 0.01, and write to a temporary folder.",
)
@click.option(
    "--profile",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a profile of the tasks to this file, and show where the time went.",
)
def run(
    job: Path,
    slots: int | None,
    report: Path | None,
    ui: bool,
    debug: bool,
    sample: float | None,
    profile: Path | None,
    **overrides: Any,
) -> None:
    """Run a job on this machine.

    JOB is a manifest or a Python file. Exits with 0 on success, 1 for a failed job and 2 for an
    invalid one.
    """
    if report and not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {report.parent}", param_hint="--report")
    start_fork_server()

    from podreduce_operator.cli.waiting import run_here
    from podreduce_operator.client.manifest import load_job
    from podreduce_operator.monitor.progress import exit_code

    loaded = load_job(job, runs_here=True, **overrides)
    spec = loaded.spec
    if (debug or profile) and job.suffix == ".py":  # An IDE knows a breakpoint by its file.
        origin = spec.origin.model_copy(update={"file": str(job.absolute())})
        spec = spec.model_copy(update={"origin": origin})
    with ExitStack() as exits:
        watchers = []
        if ui:
            from podreduce_operator.cli.ui import local_page

            watchers.append(exits.enter_context(local_page()))
        view = run_here(
            spec, loaded.name, slots, *watchers, debug=debug, sample=sample, profile=profile
        )
        if report:
            from podreduce_operator.monitor.pages import job_page

            report.write_bytes(job_page(view))
    raise SystemExit(exit_code(view.status))
