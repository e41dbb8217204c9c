"""Writing pages and their pictures."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from gee_drought.core.classes import DRY_SEASON_COLOUR
from gee_drought.core.files import atomic, read_cached_json, write_csv, write_json, write_text
from gee_drought.core.progress import track
from gee_drought.core.tables import Tables
from gee_drought.maps.plotting.figures import STYLE

# --- Self-contained HTML pages. Every value is escaped, and a page may load nothing from anywhere.

SCREEN_DPI, PRINT_DPI = 130, 300


def embedded(figure: Figure, dpi: int = SCREEN_DPI) -> str:
    """The figure keeps the layout that it gets here."""
    if layout := figure.get_layout_engine():
        figure.set_dpi(dpi)
        layout.execute(figure)
        # While it has an engine, even the one called "none", each saving draws it twice.
        figure.set_layout_engine(None)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def for_page_and_print(figure: Figure, path: Path) -> str:
    """Return it for a page, and save it as PDF, in which lines and text stay sharp at any size."""
    picture = embedded(figure)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=PRINT_DPI)
    return picture


def _cell(value: Any, digits: int = 2) -> str:
    if pd.isna(value):
        return "–"
    return f"{round(value, digits) + 0:,.{digits}f}" if isinstance(value, float) else str(value)


@cache
def _environment() -> Environment:
    """One for the process, so that each template is compiled once."""
    environment = Environment(loader=PackageLoader("gee_drought.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["cell"] = _cell
    environment.globals |= {"dry_season_colour": DRY_SEASON_COLOUR}
    return environment


def rendered(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(**content)


def write_page(path: Path, template: str, **content: Any) -> Path:
    write_text(path, rendered(template, **content))
    return path


# --- The part of a report that follows a paper, and its files in tables/paper and figures/paper.

FILE_LIST = "tables/paper/.written.json"
GENERATED = "generated data, not a measure of accuracy"


@dataclass(frozen=True)
class Shown:
    caption: str
    tables: Tables = field(default_factory=dict)
    """By the ending of the file's name, which is empty for the first. With a figure, they hold its numbers."""
    draw: Callable[[], Figure] | None = None
    digits: int = 3


class Entry(NamedTuple):
    label: str
    stem: str
    """Of its files."""
    note: str
    shown: Shown


@dataclass(frozen=True)
class PaperSection:
    citation: str | None
    entries: list[Entry]
    is_generated: bool

    def write(self, out: Path) -> dict[str, Any]:
        """Write the files, remove those of earlier entries, and return the content for the page."""
        items, files = [], []
        for label, stem, note, shown in track(self.entries, "Drawing the paper's figures") if self.entries else ():
            own_files, picture = [], None
            if shown.draw:
                own_files.append(f"figures/paper/{stem}.pdf")
                picture = self._picture(shown.draw, out / own_files[-1])
            for ending, table in shown.tables.items():
                own_files.append(f"tables/paper/{stem}{ending and '.' + ending}.csv")
                write_csv(out / own_files[-1], table.assign(note=GENERATED) if self.is_generated else table)
            tables = {} if picture else shown.tables
            item = {"label": label, "id": stem, "caption": shown.caption, "note": note, "files": own_files}
            items.append(item | {"picture": picture, "tables": tables, "digits": shown.digits})
            files += own_files
        _remove_earlier(out, files)
        return {"citation": self.citation, "entries": items}

    def _picture(self, draw: Callable[[], Figure], path: Path) -> str:
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            figure = draw()
            if self.is_generated:
                figure.suptitle("Generated data", x=0.99, horizontalalignment="right", fontsize=7, color="#777777")
            return for_page_and_print(figure, path)


def _remove_earlier(out: Path, files: list[str]) -> None:
    """Only what we wrote goes, since users keep versions of their own beside it."""
    earlier = (read_cached_json(out / FILE_LIST) or {}).get("files", [])
    for path in (*out.glob("tables/paper/*.csv"), *out.glob("figures/paper/*.pdf")):
        name = path.relative_to(out).as_posix()
        if name in earlier and name not in files:
            path.unlink()
    if files or earlier:
        write_json(out / FILE_LIST, {"files": files})
