"""Progress, through the ``aaii`` logger. Bars are drawn only when it shows INFO and standard error is a terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("aaii")


@contextmanager
def bar(label: str | None, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a progress bar. Without a label nothing is drawn."""
    if label is None or not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(label), total=total)
        yield lambda amount: progress.advance(task, amount)
