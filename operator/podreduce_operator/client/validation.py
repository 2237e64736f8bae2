"""Checks a spec's fields, and says by name what is wrong with them."""

import json
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from podreduce.model.base import describe_fault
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
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    return f"spec{place}: {describe_fault(JobSpec, fault, str)}"
