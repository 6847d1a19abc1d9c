"""Mend JAX's cache of compiled kernels.

JAX writes an entry in place, so a killed run or a full disk leaves part of one. It then warns at every reading,
compiles again, and never replaces the entry.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

UNREADABLE = r"Error reading persistent compilation cache entry for '(\w+)'"


def _forget(kernel: str) -> bool:
    """Delete a kernel's entries, since JAX does not say which one is damaged. False if that cannot be done."""
    import jax

    try:
        for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{kernel}-*-cache"):
            entry.unlink(missing_ok=True)
    except OSError:
        return False
    return True


@contextmanager
def healing() -> Iterator[None]:
    """Turn that warning into a deletion, so that JAX stores the kernel that it goes on to compile."""
    show = warnings.showwarning

    def heal_or_show(message: Warning | str, *details: Any, **named: Any) -> None:
        damaged = re.match(UNREADABLE, str(message))
        if not (damaged and _forget(damaged[1])):
            show(message, *details, **named)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", UNREADABLE)
        warnings.showwarning = heal_or_show
        yield
