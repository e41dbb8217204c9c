"""The files of one month's bulletins: the region's page, the zones' pages, and their PDFs. None is left out of date."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import digest, read_cached_json, relative_path, write_json, write_text
from gee_drought.core.naming import file_names, fingerprint
from gee_drought.core.progress import track
from gee_drought.earthengine.region import WHOLE_REGION, Region
from gee_drought.monitoring.history_file import HistoryFile
from gee_drought.report.bulletin import BulletinPage
from gee_drought.report.pdf import print_pages

MADE_FROM = re.compile(r'<meta name="made-from" content="(?P<series>\w+) (?P<maps>\w+) ?(?P<history_lines>\d*)">')
EARLIER = "earlier-bulletins"
NOTE = ".newest-bulletin.json"


@dataclass(frozen=True)
class BulletinFiles:
    folder: Path
    month: pd.Period
    series_key: str
    notices: list[str] = field(default_factory=list)

    @property
    def path(self) -> Path:
        """Of the region's page."""
        return self.folder / f"bulletin-{self.month}.html"

    def paths(self, region: Region) -> dict[str, Path]:
        """By zone."""
        of_zones = {
            zone: self.folder / "zones" / name / self.path.name for zone, name in file_names(region.zones).items()
        }
        return {WHOLE_REGION: self.path, **of_zones}

    def is_ours(self, path: Path) -> bool:
        return _written_from(path).get("series") == self.series_key

    @property
    def own_history(self) -> Path:
        """Release 0.7.0 wrote the whole history beside each bulletin."""
        return self.folder / f"history-{self.month}.csv"

    @property
    def history_lines(self) -> int:
        """How long the history was when the region's page was written."""
        if self.own_history.exists():
            return len(self.own_history.read_bytes().splitlines()) - 1
        return int(_written_from(self.path).get("history_lines") or 0)

    def are_outdated(self, maps_key: str) -> bool:
        written = _written_from(self.path)
        if not written:
            return True
        return written["series"] == self.series_key and (written["maps"] != maps_key or self._unfinished.exists())

    def are_as_noted(self, inputs_key: str, viewer: Path) -> bool:
        """Whether they were last written from these inputs, and nobody has changed or removed one since."""
        return read_cached_json(self.folder / NOTE) == self._note(inputs_key, viewer)

    def note(self, inputs_key: str, viewer: Path) -> None:
        write_json(self.folder / NOTE, self._note(inputs_key, viewer))

    def _note(self, inputs_key: str, viewer: Path) -> dict[str, str]:
        own = [*self.folder.glob(f"*-{self.month}*"), *self.folder.glob(f"zones/*/*-{self.month}.*"), viewer]
        digests = {relative_path(path, self.folder): digest(path) for path in own if path.is_file()}
        # A country's history is too long to read on every run.
        history = HistoryFile(self.folder).path
        return {"made_from": fingerprint(inputs_key, digests, history.exists() and history.stat().st_size)}

    @property
    def _unfinished(self) -> Path:
        """While it is there, the zones' pages or the PDFs may lag behind the region's page."""
        return self.folder / f".unfinished-{self.month}"

    def write_first(self, page: BulletinPage, maps_key: str, history_lines: int) -> None:
        """The region's page."""
        write_text(self._unfinished, "")
        self._write(page, self.path, f"{maps_key} {history_lines}")
        if self.own_history.exists():
            self._set_aside([self.own_history], "history.csv now holds the history")

    def write_rest(self, page: BulletinPage, maps_key: str, wanted: Collection[str], overwrite: bool) -> None:
        """A zone's page that is there already is kept in line with the region's, wanted or not."""
        paths = self.paths(page.maps.region)
        present = set(filter(self.is_ours, self.folder.glob(f"zones/*/{self.path.name}")))
        for path in sorted(present - set(paths.values())):
            self._set_aside([path, path.with_suffix(".pdf")], "the region no longer has that zone")
        del paths[WHOLE_REGION]
        due = {zone: path for zone, path in paths.items() if zone in wanted or path in present}
        for zone, path in track(due.items(), "Writing the zones' bulletins") if due else ():
            if path.exists() and path not in present and not overwrite:
                raise DroughtError(f"{path} is not a page of this series. Give another folder, or overwrite=True.")
            self._write(replace(page, zone=zone), path, maps_key)
        if page.style.pdf:
            print_pages([self.path, *due.values()])
        self._unfinished.unlink(missing_ok=True)

    def _write(self, page: BulletinPage, path: Path, made_from: str) -> None:
        """A PDF of the earlier page must not pass for this one's. Unless the job prints them, a user may have."""
        text, pdf = page.html(f"{self.series_key} {made_from}"), path.with_suffix(".pdf")
        if pdf.exists() and not (path.exists() and path.read_text(encoding="utf-8", errors="replace") == text):
            if page.style.pdf:
                pdf.unlink()
            else:
                self._set_aside([pdf], "its page has changed")
        write_text(path, text)

    def _set_aside(self, paths: list[Path], why: str) -> None:
        folder = self.folder / EARLIER / f"{self.month}-{fingerprint(paths[0].read_bytes().hex())}"
        folder.mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, paths):
            path.replace(folder / path.name)
        self.notices.append(f"{paths[0]} has been moved to {folder}, as {why}.")


def _written_from(path: Path) -> dict[str, str]:
    """The keys of the series and of the maps, and the lines of the history. Bulletins of release 0.1.0 have none."""
    found = MADE_FROM.search(path.read_text(encoding="utf-8", errors="replace"))
    return found.groupdict() if found else {}
