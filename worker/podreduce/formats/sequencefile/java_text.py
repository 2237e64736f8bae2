"""Numbers as Java spells them, which is what programs written for Hadoop expect to read."""

import numpy as np

_PLAIN = (1e-3, 1e7)
"""Between these sizes Java writes no exponent."""


def java_float(number: float | np.float32) -> bytes:
    """The shortest digits that give the number back, at its own precision."""
    if np.isnan(number):
        return b"NaN"
    if np.isinf(number):
        return b"Infinity" if number > 0 else b"-Infinity"
    if number == 0 or _PLAIN[0] <= abs(float(number)) < _PLAIN[1]:
        return np.format_float_positional(number, trim="0").encode()
    digits, _, exponent = np.format_float_scientific(number, trim="0").partition("e")
    return f"{digits}E{int(exponent)}".encode()
