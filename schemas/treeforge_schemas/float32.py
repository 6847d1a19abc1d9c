"""float32 values, held in Python floats and written as short decimals."""

import math
from array import array


def to_float32(value: float) -> float:
    """The nearest float32; infinite when out of range."""
    return array("f", [value])[0]


def decimal(value: float) -> str:
    """The shortest decimal that reads back as this float32, whether read directly or through a double."""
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
