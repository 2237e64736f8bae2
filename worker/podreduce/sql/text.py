"""Takes SQL text apart where that needs no parser."""

import re

_TOKEN = re.compile(r""" "[^"]*" | '[^']*' | . """, re.VERBOSE | re.DOTALL)


def split_at_commas(text: str) -> list[str]:
    """Not at those in quotes or brackets. It gives nothing if a bracket closes before it opens."""
    pieces, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            return []
        if token == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces
