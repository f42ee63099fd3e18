"""What the command says on standard error. A user's text is never read as markup or controls.

Rich is imported only where it draws, which a run in a script is spared.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def plain(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", " ".join(str(text).split()))


def say(kind: str, message: object) -> None:
    """One line, however long."""
    from rich.console import Console
    from rich.text import Text

    style = "bold red" if kind == "error" else "bold yellow"
    Console(stderr=True).print(Text.assemble((f"{kind}: ", style), plain(message)), soft_wrap=True)


def show(facts: Mapping[str, str], stderr: bool = True) -> None:
    stream = sys.stderr if stderr else sys.stdout
    if not stream.isatty():
        # A log is searched by the line, so nothing is wrapped.
        width = max(map(len, facts))
        for name, fact in facts.items():
            print(f"{name:<{width}}  {plain(fact)}", file=stream)
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for name, fact in facts.items():
        table.add_row(Text(name), Text(plain(fact)))
    Console(stderr=stderr).print(table)


@contextmanager
def working(task: str, quiet: bool) -> Iterator[None]:
    if quiet or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(task)):
        yield
