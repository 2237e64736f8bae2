"""Carries the maps' findings to every reducer, even to one that they sent no records.

They travel as the tag of each map's output.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import pyarrow as pa

from podreduce.model.errors import JobError, Reason
from podreduce.records.keys.definition import key_kinds
from podreduce.records.shape import KEY
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.graph import Feed
from podreduce.stages.stage import Batches, Findings


def to_tag(findings: Findings) -> str:
    schemas = [
        (index, schema.serialize().to_pybytes().hex())
        for index, own in findings.schemas.items()
        for schema in own
    ]
    lists = sorted(findings.fields), sorted(findings.meanings_of_by), sorted(findings.key_kinds)
    return json.dumps([*lists, schemas])


def from_tags(tags: Iterable[str]) -> Findings:
    merged = Findings()
    for fields, meanings, kinds, schemas in map(json.loads, tags):
        merged.fields.update(fields)
        merged.meanings_of_by.update(meanings)
        merged.key_kinds.update(map(tuple, kinds))
        for index, text in schemas:
            schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(text)))
            merged.schemas.setdefault(index, set()).add(schema)
    return merged


def noting_key_kinds(
    findings: Findings, index: int, scheme: KeyScheme, batches: Batches
) -> Batches:
    for batch in batches:
        kinds = key_kinds(scheme.group_keys(batch[KEY]))
        findings.key_kinds.update((index, place, kind) for place, kind in kinds)
        yield batch


def check_join(findings: Findings, inputs: Sequence[Feed]) -> None:
    """Fails if two inputs' keys can never meet, such as numbers from Parquet and text from CSV."""
    kinds: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for index, place, kind in sorted(findings.key_kinds):
        kinds[index][place].add(kind)
    for (first, ours), (second, theirs) in combinations(kinds.items(), 2):
        for place in (place for place in ours if place in theirs):
            both = ours[place] | theirs[place]
            if any(kind.startswith("tuple") for kind in both):
                if len(both) > 1:  # Keys of different shapes are meant to stay apart.
                    break
            elif ours[place].isdisjoint(theirs[place]):
                one, other = (" or ".join(sorted(own[place])) for own in (ours, theirs))
                raise JobError(
                    Reason.BAD_INPUT,
                    f"the keys{place} from {inputs[first].label} are of type {one}, and those from "
                    f"{inputs[second].label} are of type {other}, so no two can be equal. Convert "
                    "one side in its mapper, or declare the column in its input's `types`. If they "
                    "are meant to stay apart, wrap one side's keys in a tuple",
                )
