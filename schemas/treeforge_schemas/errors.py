"""The one exception that bad input raises, the one warning, and the wording that their messages share."""

import warnings


class TreeforgeError(ValueError):
    """Bad input. The message names the place, the cause and the remedy."""


class TreeforgeWarning(UserWarning):
    """What the command line prints as a notice."""


def warn(notice: str) -> None:
    warnings.warn(notice, TreeforgeWarning, stacklevel=2)


def visible(text: object) -> str:
    """Users' text on one line, with control and direction characters spelled as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def quoted(*texts: object) -> str:
    """The first few of some names or cells, as a message shows them."""
    shown = [f'"{text[:60]}..."' if len(text) > 63 else f'"{text}"' for text in map(visible, texts[:8])]
    return ", ".join(shown) + (f" and {len(texts) - 8:,} more" if len(texts) > 8 else "")


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """A number with its noun: 1 leaf, 2 leaves."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
