"""The bulletins of the months that a series has, their tables, and the viewer."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import code_digests, copy_file, write_csv
from gee_drought.core.months import Months
from gee_drought.core.naming import fingerprint
from gee_drought.core.tables import Tables, stacked
from gee_drought.drought_model.agreement import Drop
from gee_drought.evaluation.rivals import Loss
from gee_drought.maps import keeping
from gee_drought.maps.exposure import Exposure
from gee_drought.maps.issued import IssuedMap
from gee_drought.maps.timeline import Timeline
from gee_drought.monitoring.bulletin_files import EARLIER, BulletinFiles
from gee_drought.monitoring.history import REVISION
from gee_drought.monitoring.history_file import HistoryFile
from gee_drought.monitoring.job import MonthlyResult, Status
from gee_drought.monitoring.seasons import SeasonTables
from gee_drought.monitoring.series import NO_HISTORY_NOTICE, Series
from gee_drought.report.bulletin import BulletinPage
from gee_drought.report.bulletin_triggers import TriggerState
from gee_drought.report.methods import credits
from gee_drought.report.situation import Situation
from gee_drought.report.stages import shown_stage
from gee_drought.report.style import HouseStyle
from gee_drought.report.trust import Trust
from gee_drought.report.viewer import Viewer
from gee_drought.seasons.plan import TABLES as OF_PLAN

OUR_VIEWER = b'<meta name="generator" content="gee-drought">'
NOTABLE_POINTS = 5
REVISION_COLUMNS = ["scale", "month", "zone", "earlier", "now", "earlier_stage"]


@dataclass(frozen=True)
class Bulletins:
    series: Series
    folder: Path
    viewer: Path
    style: HouseStyle
    land_cover: str | None
    exposure: Exposure | None
    seasons: SeasonTables
    overwrite: bool
    """Whether pages that this series did not write may be replaced."""

    def update(self, result: MonthlyResult, asked: Months | None, write_new: bool) -> None:
        """Bring the folder's bulletins in line with the stored maps. With `write_new`, add those that are due."""
        bulletins = {month: Bulletin(self, month) for month in self.series.months}
        due = self._due(bulletins, asked, result.outcomes) if write_new else []
        outdated = [month for month, bulletin in bulletins.items() if bulletin.is_outdated()]
        if due:
            result.bulletin, result.viewer = bulletins[due[-1]].path, self.viewer
        is_routine = len(due) == 1 and not (asked or outdated)
        if is_routine and bulletins[due[0]].is_current():
            # The next bulletin would lack it, so a person should hear of that now.
            result.notices += [] if self.series.has_its_history else [NO_HISTORY_NOTICE]
            return
        if due or outdated:
            self.require_own_folder()
        for month in sorted({*due, *outdated}):
            result.notices += bulletins[month].keep_if_history_is_lost()
            bulletins[month].write()
        if outdated:
            result.notices.append(f"Bulletins that were written again: {', '.join(map(str, outdated))}.")
        if due or outdated:
            result.viewer = bulletins[max(bulletins)].write_whole_series()
        for month in sorted({*due, *outdated}):
            try:
                bulletins[month].write_other_forms()
            except DroughtError as error:
                # The run's other notices must still reach the user, and the next run tries again.
                result.notices.append(f"The bulletins of {month} are not complete. {error}")
                result.status = Status.FAILED
        result.notices += [notice for each in bulletins.values() for notice in each.files.notices]
        result.notices += self.series.notices
        # A bulletin that lacks something is tried again, and says so, on every run.
        if bulletins and max(bulletins) in due and result.status != Status.FAILED and not self.series.notices:
            bulletins[max(bulletins)].note_as_current()

    def require_own_folder(self) -> None:
        """Its bulletins say what they were made from. A viewer of ours is always made anew, so any may go."""
        own = [Bulletin(self, month) for month in self.series.months]
        written = [each for each in own if each.path.exists()]
        taken = [each.path for each in written if not each.files.is_ours(each.path)]
        if self.viewer.exists() and not written and OUR_VIEWER not in self.viewer.read_bytes():
            taken.append(self.viewer)
        if (history := HistoryFile(self.folder)).is_foreign and not written:
            taken.append(history.path)
        if taken and not self.overwrite:
            raise DroughtError(f"{taken[0]} is not a page of this series. Give another folder, or overwrite=True.")

    @staticmethod
    def _due(bulletins: dict[pd.Period, "Bulletin"], asked: Months | None, made: Collection[str]) -> list[pd.Period]:
        """The newest of the months asked for. A scheduled job also writes any that it has missed."""
        if asked:
            return [month for month in bulletins if month in asked.index][-1:]
        written = [month for month, each in bulletins.items() if each.path.exists()]
        is_missed = (lambda month: month > written[-1]) if written else (lambda month: str(month) in made)
        return sorted({*filter(is_missed, bulletins), *list(bulletins)[-1:]})


class Bulletin:
    def __init__(self, bulletins: Bulletins, month: pd.Period) -> None:
        self.bulletins, self.month, self.style = bulletins, month, bulletins.style
        self.series = bulletins.series
        self.files = BulletinFiles(bulletins.folder, month, fingerprint(self.series.collection))
        self.path = self.files.path

    def is_outdated(self) -> bool:
        """Whether there is a bulletin of this series for the month, whose maps or comment have been replaced."""
        return self.path.exists() and self.files.are_outdated(self._maps_key)

    def is_current(self) -> bool:
        """Whether writing it and the viewer again would change nothing. A daily job finds that on most days."""
        return self.files.are_as_noted(self._inputs_key, self.bulletins.viewer)

    def note_as_current(self) -> None:
        self.files.note(self._inputs_key, self.bulletins.viewer)

    def keep_if_history_is_lost(self) -> list[str]:
        """Today's model may lack a scale of an earlier map, or any history. A notice says where the old files went."""
        tables = list(self.path.parent.glob(f"*-{self.month}.csv"))
        if not self.path.exists() or all(map(self.series.history, self._timeline.maps)):
            return []
        if self.files.history_lines <= len(self._tables["history"]):
            return []
        folder = self.path.parent / EARLIER / f"{self.month}-{fingerprint(self.path.read_bytes().hex())}"
        for path in (self.path, *tables):
            copy_file(path, folder / path.name)
        return [
            f"The bulletin of {self.month} had a longer history than today's model gives it. It is kept in {folder}."
        ]

    def write(self) -> None:
        """The region's page and the tables."""
        page, tables = self._page, dict(self._tables)
        history = tables.pop("history")
        for name, table in tables.items():
            write_csv(self.path.with_name(f"{name}-{self.month}.csv"), table)
        for name in {"exposure", "outlook", "revisions", "rain", "stations", *OF_PLAN} - set(tables):
            self.path.with_name(f"{name}-{self.month}.csv").unlink(missing_ok=True)
        keeping.write(self.path.with_name(f"standing_{page.situation.scale}-{self.month}.nc"), page.ranks)
        self.files.write_first(page, self._maps_key, len(history))

    def write_other_forms(self, more_zones: Sequence[str] = ()) -> None:
        """The zones' pages and the PDFs."""
        mapped = self._page.situation.mapped_zones.index
        wanted = [
            zone
            for zone in self.style.own_zones(self._timeline.region)
            if zone in mapped or self.style.zones is not True
        ]
        self.files.write_rest(self._page, self._maps_key, {*wanted, *more_zones}, self.bulletins.overwrite)

    def write_history(self) -> None:
        """Up to this month."""
        history, table = HistoryFile(self.bulletins.folder), self.series.history_table(self._timeline)
        if copy := history.update(table, self.bulletins.folder / EARLIER):
            self.files.notices.append(f"{history.path} had lines that it no longer has. It is kept as {copy}.")

    def write_whole_series(self) -> Path:
        """From the newest month: history.csv, and the viewer, which is returned."""
        self.write_history()
        triggers = self.bulletins.seasons.plan.triggers
        viewer = Viewer(self.style, self._timeline, self.month, self._tables, triggers, self._credits, self._issued)
        return viewer.write(self.bulletins.viewer)

    @cached_property
    def _page(self) -> BulletinPage:
        timeline = self._timeline
        scale = self.style.main_scale(timeline.maps)
        situation = Situation.of(timeline, self.month, scale, self._tables)
        return BulletinPage(
            self.style,
            situation,
            timeline.maps[scale],
            timeline.maps[scale].ranks(self.month),
            timeline.probabilities.get(scale, {}),
            self._trust(scale),
            self._issued,
            timeline.rain,
            TriggerState.all_of(self.bulletins.seasons.plan.triggers, situation, self.style.say),
        )

    @property
    def _issued(self) -> list[IssuedMap]:
        """The maps up to this month's, in order."""
        return list(self.series.up_to(self.month).values())

    @cached_property
    def _timeline(self) -> Timeline:
        return self.series.timeline(self.month, self.bulletins.land_cover)

    @property
    def _maps_key(self) -> str:
        """Of the month's own map, and the earlier ones and the history that its changes and ranks rest on."""
        more = self.style.comments.get(str(self.month)), self.series.publication.about.get(REVISION)
        return fingerprint([each.about for each in self._issued], *filter(None, more))

    @cached_property
    def _inputs_key(self) -> str:
        """Of all that it is written from."""
        series, exposure = self.series, self.bulletins.exposure
        return fingerprint(
            [self._maps_key, series.publication.about, self.bulletins.seasons.key],
            [self.style.key, self.bulletins.land_cover, self._credits, code_digests()],
            [export.target for export in exposure.exports] if exposure else None,
        )

    @cached_property
    def _tables(self) -> Tables:
        timeline, exposure = self._timeline, self.bulletins.exposure
        tables = timeline.tables_of(self.month) | self.bulletins.seasons.of(self.month)
        if len(stations := self.series.model.stations_table(self.month)):
            tables["stations"] = stations
        if exposure:
            counts = {scale: exposure.table(maps.select(self.month)) for scale, maps in timeline.maps.items()}
            tables |= stacked({scale: {"exposure": table} for scale, table in counts.items()})
        moved = self._revisions()
        return tables | ({"revisions": moved} if len(moved) else {})

    def _revisions(self) -> pd.DataFrame:
        """The zones whose share in moderate drought or worse has moved notably since the issue before this month's."""
        issued, tables = self.series.up_to(self.month), []
        own = issued[self.month].first_issued
        since = max((each.first_issued for each in issued.values() if each.first_issued < own), default=own)
        for latest in issued.values():
            if (earlier := self._as_it_was(latest, since)) is not latest:
                scales = [scale for scale in self._timeline.maps if scale in earlier.scales and scale in latest.scales]
                tables += [self._shares(scale, earlier, latest) for scale in scales]
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=REVISION_COLUMNS)
        return table[(table["now"] - table["earlier"]).abs() >= NOTABLE_POINTS]

    def _as_it_was(self, issued: IssuedMap, time: str) -> IssuedMap:
        """The version that readers had at that time, or else the first."""
        while issued.about.get("issued", "") > time and (replaced := self.series.replaced_by(issued)):
            issued = replaced
        return issued

    def _shares(self, scale: int, earlier: IssuedMap, latest: IssuedMap) -> pd.DataFrame:
        about, region, shares = self._timeline.maps[scale].about, self._timeline.region, {}
        for column, issued in (("earlier", earlier), ("now", latest)):
            maps = keeping.of_issued(self.series.connection, region, [issued], about)
            shares[column] = maps.history_table(self.bulletins.land_cover).set_index("zone")["moderate_or_worse"]
        table = pd.DataFrame(shares, pd.Index(list(region.whole_and_zones), name="zone")).reset_index()
        return table.assign(scale=scale, month=str(latest.month), earlier_stage=earlier.stage)[REVISION_COLUMNS]

    @property
    def _credits(self) -> list[str]:
        return credits(self.series.model, self.bulletins.land_cover, self.bulletins.exposure)

    def _trust(self, scale: int) -> Trust:
        own, publication = self.series.issued([self.month])[self.month], self.series.publication
        about = own.about
        is_current = about["model_id"] == publication.fit.id
        # Maps of earlier releases do not record their score. A GeoTIFF's tags are text.
        r2 = about.get(f"held_out_r2_{scale}", publication.held_out_r2.get(scale) if is_current else None)
        losses = {each: about.get(f"loses_to_{each}") for each in own.scales}
        return Trust(
            r2=None if r2 is None else float(r2),
            uncorrected_r2=float(about.get(f"uncorrected_r2_{scale}", "nan")),
            refitted_until=pd.Period(about["refitted_until"], "M") if "refitted_until" in about else None,
            is_trained_month=self._timeline.maps[scale].about.was_trained_on(self.month),
            is_corrected=f"stations_reported_{scale}" in about,
            reported=own.reported(scale),
            usual=float(about.get(f"stations_usual_{scale}", 0)),
            stage=shown_stage(own),
            has_public_stations=self.series.model.reports.are_public(publication.fit),
            model=f"{about['model']} {about['model_id']}",
            credits=self._credits,
            weight=own.weight(self.series.quantity(scale)),
            losses={each: Loss(*json.loads(text)) for each, text in losses.items() if text},
            untested=[each for each in own.scales if f"untested_{each}" in about],
            drops=[Drop(*each) for each in json.loads(about.get("agreement_dropped", "[]"))],
            has_grids=own.early_from != "gauges",
        )
