"""The list of jobs: its search, filters, order and page, which all live in the address."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from pydantic import BaseModel, PositiveInt

from podreduce.model.status import JobPhase
from podreduce_operator.monitor.view import JobView

PAGE_SIZE = 50
ROOT = f"/{secrets.token_hex(16)}"
"""Starts every page's path, so that only someone who was given the address can read the pages."""

_ORDERS: dict[str, Callable[[JobView], Any]] = {
    "name": lambda view: view.name,
    "namespace": lambda view: view.namespace,
    "phase": lambda view: view.status.phase,
    "duration": lambda view: view.seconds,
    "created": lambda view: view.created_at,
}


class Query(BaseModel, frozen=True):
    q: str = ""
    namespace: str = ""
    phase: JobPhase | None = None
    sort: Literal["name", "namespace", "phase", "duration", "created"] = "created"
    order: Literal["ascending", "descending"] = "descending"
    page: PositiveInt = 1

    def link(self, **changes: object) -> str:
        """Any other change leads back to the first page."""
        changed = Query.model_validate(dict(self) | {"page": 1} | changes)
        return f"{ROOT}/?{urlencode(changed.model_dump(exclude_defaults=True))}".removesuffix("?")


class Listing(NamedTuple):
    jobs: list[JobView]
    """Those on this page."""
    page: int
    pages: int
    phases: Counter[JobPhase]
    """Of the jobs that match everything but the phase."""
    namespaces: list[str]


def select(views: Iterable[JobView], query: Query) -> Listing:
    views, words = list(views), query.q.casefold().split()
    jobs = [view for view in views if query.namespace in ("", view.namespace)]
    jobs = [view for view in jobs if _mentions(view, words)] if words else jobs
    phases = Counter(view.status.phase for view in jobs)
    jobs = [view for view in jobs if query.phase in (None, view.status.phase)]
    jobs.sort(key=lambda view: (view.namespace, view.name))
    jobs.sort(key=_ORDERS[query.sort], reverse=query.order == "descending")
    pages = max(1, -(-len(jobs) // PAGE_SIZE))
    page = min(query.page, pages)
    namespaces = sorted({view.namespace for view in views})
    return Listing(jobs[(page - 1) * PAGE_SIZE :][:PAGE_SIZE], page, pages, phases, namespaces)


def _mentions(view: JobView, words: list[str]) -> bool:
    status = view.status
    paths = [path for step in status.steps for path in (*step.inputs, step.output)]
    error = status.failure.message if status.failure else ""
    text = " ".join([view.name, *view.inputs, *view.outputs, *paths, error]).casefold()
    return all(word in text for word in words)
