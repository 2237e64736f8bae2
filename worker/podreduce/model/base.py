"""The base of every model that becomes part of a CRD."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, NamedTuple, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

Name = Annotated[str, Field(min_length=1, max_length=253)]
Text = Annotated[str, Field(max_length=4096)]
Location = Annotated[str, Field(min_length=1, max_length=4096)]


class Rule(NamedTuple):
    """A constraint across fields, in CEL for the API server and in Python for a local run."""

    message: str
    cel: str
    holds: Callable[[Any], object]


def exactly_one_of(*fields: str) -> Rule:
    names = [to_camel(field) for field in fields]
    return Rule(
        f"set exactly one of {', '.join(names)}",
        f"[{', '.join(f'has(self.{name})' for name in names)}].exists_one(isSet, isSet)",
        lambda model: sum(getattr(model, field) is not None for field in fields) == 1,
    )


class Model(BaseModel):
    """Frozen, camelCase on the wire, and closed to unknown fields.

    A field's docstring is its description in `kubectl explain` and in the field reference.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )

    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="after")
    def _obey_rules(self) -> Self:
        for rule in self.rules:
            if not rule.holds(self):
                raise ValueError(rule.message)
        return self

    def to_json(self) -> dict[str, Any]:
        """The model as the API server holds it, without the fields that are at their default."""
        return self.model_dump(mode="json", exclude_defaults=True)


def field_names(annotation: Any, place: Sequence[int | str]) -> list[str]:
    """The names, as in a manifest, of the fields at that place in a model."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [name for part in get_args(annotation) for name in field_names(part, place)]
    fields = {info.alias or name: info for name, info in annotation.model_fields.items()}
    names = [part for part in place if isinstance(part, str)]
    return field_names(fields[names[0]].annotation, names[1:]) if names else list(fields)


def describe_fault(model: type[Model], fault: ErrorDetails, spelt: Callable[[str], str]) -> str:
    """What is wrong with one field. `spelt` turns a manifest's name into the user's spelling."""
    place = [to_camel(part) for part in fault["loc"] if isinstance(part, str)]
    if fault["type"] == "model_type":
        known = field_names(model, place)
        return "must be a mapping, whose fields are " + ", ".join(map(spelt, known))
    if fault["type"] != "extra_forbidden":
        given = f", not {fault['input']!r}" if fault["type"] == "literal_error" else ""
        return fault["msg"].removeprefix("Value error, ") + given
    *above, name = place
    known = field_names(model, above)
    for owner in () if name in known else known:
        if name in field_names(model, [*above, owner]):
            return f"unknown field; it belongs under {spelt(owner)}"
    close = get_close_matches(name, known, n=1)
    return "unknown field" + (f"; did you mean {spelt(close[0])}?" if close else "")
