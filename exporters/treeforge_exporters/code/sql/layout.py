"""How pieces of SQL are set on lines."""

from collections.abc import Sequence

from treeforge_exporters.code.syntax import INDENT, WIDTH

# Stands for a line break inside a name or a text, which indenting must not touch. SQL itself cannot hold a NUL.
QUOTED_BREAK = "\0"
SHORT_RESULT = len("NULL")  # not worth a line of its own

Arm = tuple[str, str]  # a CASE's test and its result


def quote(text: str, mark: str) -> str:
    return mark + text.replace(mark, mark * 2).replace("\n", QUOTED_BREAK) + mark


def finished(sql: str) -> str:
    return sql.replace(QUOTED_BREAK, "\n") + "\n"


def hanging(*parts: str) -> str:
    """Each part on a line of its own, and all lines but the first indented."""
    return "\n".join(parts).replace("\n", f"\n{INDENT}")


def _when(test: str, result: str) -> str:
    if "\n" not in result and len(result) > SHORT_RESULT and len(test) + len(result) > WIDTH:
        return hanging(f"WHEN {test}", f"THEN {result}")
    return f"WHEN {hanging(test)} THEN {result}"


def case(arms: Sequence[Arm], otherwise: str, subject: str = "") -> str:
    """One WHEN a line, or a single line if there is one short WHEN."""
    if not arms:
        return otherwise
    clauses = [f"CASE {subject}".strip(), *(_when(test, result) for test, result in arms)]
    clauses += [f"ELSE {otherwise}"] * (otherwise != "NULL")
    line = f"{' '.join(clauses)} END"
    return line if len(arms) == 1 and len(line) <= WIDTH and "\n" not in line else f"{hanging(*clauses)}\nEND"
