"""The integer inputs of a quantized model: a reading's code is (reading - offset) / scale, rounded half up."""

import math

MOST = 32_767  # codes saturate at plus and minus this
MISSING = -32_768
MOST_SUM = 2**31 - 1
MOST_ZERO = 2**22  # offset / scale; within it, the boundaries between codes are float32 values


def is_exact(scale: float, offset: float) -> bool:
    """Whether the scale is a normal power of two, and the offset a small enough multiple of it."""
    power = math.frexp(scale)[0] == 0.5 and 2.0**-100 <= scale <= 2.0**100
    return power and (offset / scale).is_integer() and abs(offset / scale) <= MOST_ZERO
