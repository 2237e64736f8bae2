"""Checks a spec's fields, and says by name what is wrong with them."""

import json
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from podreduce.model.base import field_names
from podreduce.model.spec.job import JobSpec
from podreduce_operator.client.errors import InvalidJobError


def validate_spec(spec: dict[str, Any], source: object) -> JobSpec:
    """As strictly as the API server would, so that a job that runs here is accepted there."""
    try:
        as_json = json.dumps(spec, default=str)
        return JobSpec.model_validate_json(as_json, strict=True, by_name=False)
    except ValidationError as error:
        # A list is also called too short once its only item has been refused.
        faults = [e for e in error.errors() if not (e["type"] == "too_short" and e["input"])]
        lines = "".join(f"\n  {_describe(fault)}" for fault in faults)
        raise InvalidJobError(f"{source} is not a valid job:{lines}") from None


def _describe(fault: ErrorDetails) -> str:
    *parents, last = place = ("spec", *fault["loc"])
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    if fault["type"] == "model_type":
        names = ", ".join(field_names(JobSpec, place[1:]))
        return f"{field}: must be a mapping, whose fields are {names}"
    if fault["type"] != "extra_forbidden":
        return f"{field}: {fault['msg'].removeprefix('Value error, ')}"
    if parents == ["spec"] and last in field_names(JobSpec, ["steps"]):
        return f"{field}: unknown field; it belongs to a step, as in steps[0].{last}"
    close = get_close_matches(str(last), field_names(JobSpec, parents[1:]), n=1)
    return f"{field}: unknown field" + (f"; did you mean {close[0]}?" if close else "")
