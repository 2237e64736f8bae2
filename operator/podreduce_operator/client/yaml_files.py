"""Reads the YAML that users write."""

import re
from pathlib import Path
from typing import Any

import yaml

from podreduce_operator.client.errors import InvalidJobError


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key. PyYAML keeps the last, so a forgotten dash would drop an input."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(f"{key.value} is given twice", key.start_mark)
            seen.add(key.value)
        return node


def _number_or_text(loader: _Loader, node: yaml.ScalarNode) -> Any:
    is_text = ":" in node.value or node.tag.endswith("timestamp")
    return node.value if is_text else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


# As kubectl reads them: `12:30` and timestamps stay text, and `1e-5` is a number.
for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _number_or_text)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d*\.?\d+[eE][-+]?\d{1,2}$"), None
)


def read_documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as text:
            return list(yaml.load_all(text, _Loader))
    except yaml.YAMLError as error:
        raise InvalidJobError(f"{path} is not valid YAML: {error}") from None
