"""Reads the YAML that users write."""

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


def read_documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as text:
            return list(yaml.load_all(text, _Loader))
    except yaml.YAMLError as error:
        raise InvalidJobError(f"{path} is not valid YAML: {error}") from None
