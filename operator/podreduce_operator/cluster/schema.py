"""Turns the models into the structural schemas that a CRD takes."""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from podreduce.model.base import Model
from podreduce.model.kube import Body

_KEPT = (
    *("type", "description", "enum", "pattern", "required", "minimum", "maximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "maxProperties"),
    *("x-kubernetes-int-or-string", "x-kubernetes-validations"),
)


class _Annotated(GenerateJsonSchema):
    """Adds each model's rules, and its fields' docstrings."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        for name, text in _docstrings(model).items():
            result["properties"][model.model_fields[name].alias]["description"] = text
        if model.rules:
            rules = [{"rule": rule.cel, "message": rule.message} for rule in model.rules]
            result["x-kubernetes-validations"] = rules
        return result


def _docstrings(model: type[Model]) -> dict[str, str]:
    """pydantic can read these too, but it would parse the source whenever a model is imported."""
    [definition] = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    parent = model.__bases__[0]
    docstrings = _docstrings(parent) if issubclass(parent, Model) else {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = " ".join(text.split())
    return docstrings


def structural_schema(model: type[Model]) -> Body:
    schema = model.model_json_schema(schema_generator=_Annotated)
    return _flatten(schema, schema.get("$defs", {}))


def _flatten(node: Any, definitions: Body) -> Body:
    if node is True or not node:
        return {"x-kubernetes-preserve-unknown-fields": True}
    if "anyOf" in node:
        [option] = (option for option in node["anyOf"] if option.get("type") != "null")
        return _flatten(option | _without(node, "anyOf"), definitions)
    if "$ref" in node:
        target = definitions[node["$ref"].rpartition("/")[2]]
        return _flatten(target | _without(node, "$ref"), definitions)

    flat = {key: node[key] for key in _KEPT if key in node}
    # The API server reads bounds as floats, and one at the edge of 64 bits overflows there.
    for bound in ("minimum", "maximum"):
        if abs(flat.get(bound, 0)) > 2**53:
            del flat[bound]
    if "const" in node:
        flat["enum"] = [node["const"]]
    # Stored objects hold only what their authors wrote, so defaults are described, not applied.
    if "description" in flat and node.get("default") and isinstance(node["default"], int | str):
        default = json.dumps(node["default"]).strip('"')
        flat["description"] += f" Default: `{default}`."
    if "properties" in node:
        flat["properties"] = {k: _flatten(v, definitions) for k, v in node["properties"].items()}
    elif node.get("additionalProperties") is True:
        flat["x-kubernetes-preserve-unknown-fields"] = True
    elif "additionalProperties" in node:
        flat["additionalProperties"] = _flatten(node["additionalProperties"], definitions)
    if "items" in node:
        flat["items"] = _flatten(node["items"], definitions)
    return flat


def _without(node: Body, key: str) -> Body:
    return {name: value for name, value in node.items() if name != key}
