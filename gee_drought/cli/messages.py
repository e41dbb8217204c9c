"""What the commands print."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import click

# The client's only word that the service has slowed a project down.
OVER_QUOTA = "restricted mode"


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar puts a stream of its own in its place.
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def own_messages_only() -> Iterator[None]:
    """Standard error shows our own messages, and of our dependencies' only the one about the quota."""
    root, ours = logging.getLogger(), logging.getLogger("gee_drought")
    # With no handler at all, `logging` would print other packages' warnings.
    silence, shown, level = logging.NullHandler(), _StandardError(), ours.level
    root.addHandler(silence)
    ours.addHandler(shown)
    ours.setLevel(logging.INFO)
    warn_once = cache(ours.warning)

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if OVER_QUOTA in str(message):
            warn_once(f"Earth Engine will be slow until your quota is renewed or raised. It says: {message}")

    try:
        with warnings.catch_warnings():
            # Some packages add filters as they are imported, so ignoring would not be enough.
            warnings.showwarning = show_warning
            yield
    finally:
        root.removeHandler(silence)
        ours.removeHandler(shown)
        ours.setLevel(level)


def print_table(table: Any) -> None:
    rows = [list(map(str, row)) for row in [table.columns, *table.to_numpy()]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def print_scores(metrics: Any, index: str) -> None:
    if metrics.empty:
        click.echo(f"The study has no stations, so its map is gridded {index.upper()}, not validated locally.")
    for split, lines in metrics.groupby("split", sort=False):
        click.echo(f"\nr2, {split} ({lines['note'].iloc[0]})")
        table = lines.pivot_table("r2", ["model", "settings"], "scale", sort=False).map("{:.3f}".format)
        print_table(table.add_prefix(f"{index.upper()}-").reset_index())


def print_outcomes(outcomes: Sequence[Any]) -> None:
    for outcome in outcomes:
        click.echo(f"{outcome.state:<8}{outcome.target}" + (f": {outcome.reason}" if outcome.reason else ""))
