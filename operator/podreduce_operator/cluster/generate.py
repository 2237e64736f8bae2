"""Writes the files that are generated from the models: the CRDs and the field reference."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from podreduce.model.kube import Body
from podreduce_operator.cluster.crds import job_definition, tracker_definition

_NOTICE = "Generated from the models by `make generate`."


def generated_files() -> dict[Path, str]:
    files = {Path("docs/fields.md"): _field_reference()}
    for definition in (job_definition(), tracker_definition()):
        text = f"# {_NOTICE}\n{yaml.safe_dump(definition, sort_keys=False, width=100)}"
        for folder in ("crds", "charts/podreduce/files/crds"):
            files[Path(folder, f"{definition['spec']['names']['plural']}.yaml")] = text
    return files


def _field_reference() -> str:
    schema = job_definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    lines = ["# MapReduceJob fields", "", f"{_NOTICE} `kubectl explain mapreducejob` has the same."]
    for part, node in schema["properties"].items():
        lines += ["", f"## {part}", "", "| Field | Type | Meaning |", "|---|---|---|"]
        lines += _rows(node, "")
    return "\n".join(lines) + "\n"


def _rows(parent: Body, prefix: str) -> Iterator[str]:
    for name, node in parent.get("properties", {}).items():
        required = " Required." if name in parent.get("required", ()) else ""
        meaning = node.get("description", "").replace("|", "\\|")
        yield f"| `{prefix}{name}` | {_type(node)} | {meaning}{required} |"
        yield from _rows(node.get("items", node), f"{prefix}{name}{'[]' * ('items' in node)}.")


def _type(node: Body) -> str:
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if "items" in node:
        return f"list of {_type(node['items'])}"
    if "additionalProperties" in node:
        return f"map of {_type(node['additionalProperties'])}"
    return str(node.get("type", "quantity"))


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
