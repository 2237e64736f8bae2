"""Turns the keyword arguments of `read`, `write` and `Job` into the spec's models."""

import json
import os
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from podreduce.formats.registry import FORMATS
from podreduce.model.base import Model, describe_fault
from podreduce.model.spec.inputs import InputSpec
from podreduce.model.spec.job import JobSpec

Spec = TypeVar("Spec", bound=Model)

_LISTS = ("columns", "exclude", "partition_by", "redo", "files", "requirements")
_FROM_THE_PIPELINE = ("inputs", "output", "outputs", "steps", "code", "origin")


def validated(model: type[Spec], fields: Mapping[str, Any], refused: Collection[str] = ()) -> Spec:
    """Raises ValueError."""
    if name := next((name for name in fields if name in refused), None):
        raise ValueError(f"a pipeline can't set {name}")
    try:
        return model.model_validate(_listed(fields))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(to_snake(part) for part in fault["loc"] if isinstance(part, str))
        problem = describe_fault(model, fault, to_snake)
        raise ValueError(f"{place}: {problem}" if place else problem) from None


def input_spec(fields: Mapping[str, Any]) -> InputSpec:
    """Without a format, the other fields have to suit some format, until that is detected."""
    errors = []
    for form in [fields["format"]] if fields["format"] else [None, *FORMATS]:
        try:
            source = validated(InputSpec, {**fields, "format": form}, refused=("name", "mapper"))
            return source.model_copy(update={"format": fields["format"]})
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def job_settings(fields: Mapping[str, Any]) -> JobSpec:
    """A spec with these fields, and a placeholder for its code."""
    fields = _listed(fields)
    if name := next((name for name in fields if name in _FROM_THE_PIPELINE), None):
        raise ValueError(f"a Job can't set {name}, which comes from its pipeline")
    if isinstance(fields.get("requirements"), list | tuple):
        fields["requirements"] = {"packages": fields["requirements"]}
    if files := fields.get("files"):
        fields["files"] = [
            {"path": os.fspath(file)} if isinstance(file, str | os.PathLike) else file
            for file in files
        ]
    try:
        fields["params"] = json.loads(json.dumps(fields.get("params", {}), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"params must be JSON values: {error}") from None
    return validated(JobSpec, {**fields, "code": "job = ..."})


def _listed(fields: Mapping[str, Any]) -> dict[str, Any]:
    """One name or path may stand for a list of one."""
    return {
        name: [value] if name in _LISTS and isinstance(value, str | os.PathLike) else value
        for name, value in fields.items()
    }
