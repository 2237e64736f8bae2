"""The hint for a name that may be misspelt."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches


def did_you_mean(name: str, known: Iterable[str], compared_as: Callable[[str], str] = str) -> str:
    """Empty if no known name is close."""
    originals = {compared_as(each): each for each in known}
    close = get_close_matches(compared_as(name), originals, n=1)
    return f"Did you mean {originals[close[0]]!r}?" if close else ""
