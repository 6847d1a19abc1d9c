"""Identifiers made from users' text."""

import re
import unicodedata
from collections.abc import Iterable


def identifier(text: object, fallback: str) -> str:
    """The ASCII letters and digits of `text`, joined by underscores."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", str(text)) if not unicodedata.combining(c))
    return "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:48].rstrip("_") or fallback


class Namespace:
    """Hands out each name once, numbering those that collide."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = dict.fromkeys(reserved, 1)

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._taken[wanted] += 1
            name = f"{wanted}_{self._taken[wanted]}"
        self._taken[name] = 1
        return name
