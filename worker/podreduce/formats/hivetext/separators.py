"""What stands between the fields at each depth of a row."""

from podreduce.model.spec.inputs import HiveTextSpec

_DEEPER = b"\x04\x05\x06\x07\x08"
"""Hive's default is eight levels. A map takes two."""


def separators_of(spec: HiveTextSpec) -> list[bytes]:
    given = (spec.field_delimiter + spec.collection_delimiter + spec.map_key_delimiter).encode()
    return [bytes([code]) for code in given + _DEEPER]


def first_and_deeper(separators: list[bytes]) -> tuple[bytes, list[bytes]]:
    if not separators:
        raise ValueError("its values are nested deeper than the 8 levels of Hive's separators")
    return separators[0], separators[1:]
