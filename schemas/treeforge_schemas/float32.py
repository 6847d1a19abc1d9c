"""float32 values, held in Python floats and written as short decimals."""

import math
import struct
from array import array
from functools import lru_cache

LARGEST = (2 - 2.0**-23) * 2.0**127
SMALLEST_NORMAL = 2.0**-126
WHOLE_FLOAT32 = 2**24  # past it, float32 skips whole numbers


def to_float32(value: float) -> float:
    """The nearest float32; infinite when out of range."""
    return array("f", [value])[0]


def storable(number: float) -> float:
    """JSON has no infinity, so a number that becomes one as a float32 stands for it."""
    return min(max(number, -1e308), 1e308)


def step(value: float, direction: int) -> float:
    """The next float32 above (1) or below (-1)."""
    [bits] = struct.unpack("i", struct.pack("f", value))
    rank = (bits if bits >= 0 else -(2**31) - bits) + direction
    return float(struct.unpack("f", struct.pack("i", rank if rank >= 0 else -(2**31) - rank))[0])


def rounding_boundary(value: float) -> tuple[float, bool]:
    """The double above which numbers round to more than this float32, and whether it does so itself."""
    boundary = (value + min(step(value, 1), 2.0**128)) / 2
    return boundary, to_float32(boundary) > value


@lru_cache(maxsize=4_096)  # the leaves of a tree of many classes repeat a few tiny probabilities
def decimal(value: float) -> str:
    """The shortest decimal that reads back as this float32, whether read directly or through a double."""
    if abs(value) < 2**31 and value == int(value):  # whole numbers are written in full, as integer code needs them
        return repr(value + 0.0)
    for digits in range(9):
        short = float(f"{value:.{digits}e}")
        # Testing the doubles on either side rules out a tie, which the two readings could break differently.
        if all(to_float32(math.nextafter(short, side)) == value for side in (-math.inf, math.inf)):
            return repr(short)
    return repr(value)


def shortest(value: float, slack: float) -> float:
    """The float32 of the decimal with the fewest digits within `slack` of `value`."""
    if abs(value) <= slack:
        return 0.0
    first = -math.floor(math.log10(abs(value)))
    rounded = (round(value, places) for places in range(first, first + 9))
    return to_float32(next((short for short in rounded if abs(short - value) <= slack), value))


def between(below: float, above: float) -> float | None:
    """A short float32 in [below, above), from the middle half of the gap so that both sides keep a margin."""
    options = shortest(below / 2 + above / 2, (above - below) / 4), to_float32(below)
    return next((option for option in options if below <= option < above), None)
