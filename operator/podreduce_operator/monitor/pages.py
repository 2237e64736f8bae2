"""The web pages, as bytes. Each is one document that loads nothing, so it also works as a file."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from podreduce.model.quantity import describe_bytes
from podreduce_operator.monitor import graph
from podreduce_operator.monitor.facts import JobFacts, median_seconds
from podreduce_operator.monitor.findings import findings
from podreduce_operator.monitor.listing import ROOT, Query, select
from podreduce_operator.monitor.progress import describe_step, describe_times, usage_rows
from podreduce_operator.monitor.timeline import lay_out
from podreduce_operator.monitor.view import JobView
from podreduce_operator.monitor.wording import (
    count_of,
    describe_seconds,
    flows,
    headline,
    slow_paths,
    step_figures,
)
from podreduce_operator.scheduler.summary import timestamp

Logs = Sequence[tuple[str, str]]
"""Titles and texts."""

_STYLE, _SCRIPT = (
    files(__package__).joinpath("templates", name).read_text("utf-8")
    for name in ("style.css", "refresh.js")
)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {_hash(_STYLE)}; script-src {_hash(_SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'"
)
"""Admits this style and this script alone. So charts are SVG, whose sizes need no style."""

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT)}
_templates.globals |= {"policy": POLICY, "root": ROOT}
_templates.filters |= {
    "bytes": describe_bytes,
    "seconds": describe_seconds,
    "count_of": count_of,
    "headline": headline,
    "progress": describe_step,
    "figures": step_figures,
    "flows": flows,
    "slow_paths": slow_paths,
    "times": describe_times,
    "usage": usage_rows,
    "median": median_seconds,
    "number": "{:,}".format,
    "time": lambda seconds: timestamp(seconds).replace("T", " ").replace("Z", " UTC"),
    "percent_of": lambda part, whole: round(100 * part / whole, 2) if whole else 0,
}


def job_list(views: Iterable[JobView], query: Query) -> bytes:
    return _render("jobs.html", served=True, query=query, listing=select(views, query))


def job_page(
    view: JobView, *, served: bool = False, logs: Mapping[str, Logs] | None = None
) -> bytes:
    """A page that is served keeps itself up to date. A file can hold its steps' `logs`."""
    job = JobFacts(view)
    return _render(
        "job.html",
        served=served,
        job=job,
        view=view,
        status=job.status,
        record=job.record,
        findings=findings(job),
        graph=graph.lay_out_graph(view),
        box_size=(graph.WIDTH, graph.HEIGHT),
        timeline=lay_out(job.record.timeline),
        logs=logs or {},
    )


def logs_page(view: JobView, step: str | None, logs: Logs) -> bytes:
    return _render("logs.html", served=True, view=view, step=step, logs=logs)


def notice(title: str, text: str) -> bytes:
    return _render("notice.html", served=True, title=title, text=text)


def _render(template: str, **values: Any) -> bytes:
    return _templates.get_template(template).render(values).encode(errors="replace")
