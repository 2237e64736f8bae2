"""Names for a pipeline's steps, by which a resumed job finds their finished work."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from podreduce.model.spec.output import OutputSpec
from podreduce.pipeline.vertex import Branch, Named, Scan, Vertex


def step_names(order: Sequence[Vertex]) -> dict[Vertex, str]:
    """What a step that ends at each vertex is called, such as `orders-aggregate-3fa2`.

    The digits come from the paths, keys and kinds of call that lead to it. So a name outlasts new
    branches, and changes to SQL and functions. Where that leaves twins, the later gets a number.
    """
    lineages: dict[Vertex, str] = {}
    subjects: dict[Vertex, str] = {}
    names, uses = {}, Counter[str]()
    for vertex in order:
        operation, kind = vertex.operation, method_name(vertex.operation)
        path = getattr(operation.source if isinstance(operation, Scan) else operation, "path", "")
        keys = getattr(operation, "by", getattr(operation, "on", ""))
        inputs = [lineages[own] for own in vertex.inputs]
        lineage = hashlib.sha256(ascii((kind, path, keys, inputs)).encode()).hexdigest()
        lineages[vertex] = inputs[0] if isinstance(operation, Branch) else lineage
        subjects[vertex] = _stem(path) if path else subjects[vertex.inputs[0]]
        name = f"{subjects[vertex]}-{kind}-{lineage[:4]}"
        if isinstance(operation, Named):
            name = subjects[vertex] = operation.name
            if uses[name]:
                with vertex.site.blamed():
                    raise ValueError(f"two steps are named {name!r}")
        uses[name] += 1
        names[vertex] = name if uses[name] == 1 else f"{name}-{uses[name]}"
    return names


def method_name(operation: object) -> str:
    """The call that makes it."""
    name = re.sub("(?<=.)(?=[A-Z])", "_", type(operation).__name__).lower()
    return {Scan: "read", OutputSpec: "write"}.get(type(operation), name)


def _stem(path: str) -> str:
    """The last part of the path that is no pattern, without its extensions."""
    words = (re.match(r"[\w=-]*", part, re.ASCII) for part in reversed(path.split("/")))
    return next((word[0][:40] for word in words if word and word[0]), "data")
