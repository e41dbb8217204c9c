"""The bulletin's opening, against what is worked out here from the cells of the same maps."""

import json
import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from gee_drought import Region
from gee_drought.core.classes import IN_DRY_SEASON
from gee_drought.core.quantity import MAP_BANDS, Quantity
from gee_drought.maps.backends import InMemory
from gee_drought.maps.description import Description
from gee_drought.maps.maps import Maps
from gee_drought.maps.timeline import Timeline
from gee_drought.report.situation import Situation
from gee_drought.report.summary import Summary
from gee_drought.report.wording import Wording

NOW, CUTS = pd.Period("2011-08"), (-0.5, -1, -1.5, -2)
HEIGHT, WIDTH = 4, 10
# At the equator, and so small that all the cells have the same area. Zones are boxes of columns.
SIZE = 0.001
ORDINALS = ["", "second ", "third ", "fourth ", "fifth ", "sixth "]


@dataclass
class Case:
    """`index` has each scale's values by month, row and column. The bulletin is about the scale of 3."""

    name: str
    months: list
    index: dict
    dry_season: np.ndarray = field(default_factory=lambda: np.zeros((HEIGHT, WIDTH), bool))
    zones: dict = field(default_factory=dict)
    """From the western edge to the eastern, in columns."""
    error: float | None = None
    """Of the index. None for a map without probabilities."""
    ahead: dict = field(default_factory=dict)
    """By scale, the chances in two months."""
    people: dict | None = None
    """By class."""
    oceans: dict = field(default_factory=dict)
    """By scale, the indices that its outlook rests on."""

    def values(self, scale=3):
        """The dry season is in August."""
        hidden = self.dry_season & (self.name == "spi")
        return np.where([hidden & (month.month == 8) for month in self.months], np.nan, self.index[scale])

    def opening(self, connection, say=None):
        boxes = {
            name: shapely.box(west * SIZE, 0, east * SIZE, HEIGHT * SIZE) for name, (west, east) in self.zones.items()
        }
        region = Region([0, 0, WIDTH * SIZE, HEIGHT * SIZE], SIZE, zones=boxes or None)
        maps = {scale: self._maps(scale, region) for scale in self.index}
        timeline = Timeline(
            maps, NOW, None, {scale: self._outlook(maps[scale], each) for scale, each in self.ahead.items()}
        )
        tables = timeline.tables_of(NOW)
        if self.people:
            exposure = {"class": list(self.people), "people": list(self.people.values())}
            tables["exposure"] = pd.DataFrame({"scale": 3, "zone": "(whole region)", **exposure})
        situation = Situation.of(timeline, NOW, 3, tables)
        return Summary(situation, say or Wording()).paragraphs()

    def _outlook(self, maps, probabilities):
        layers = {}
        for lead, values in {1: probabilities * 0, 2: probabilities}.items():
            is_dry = values == IN_DRY_SEASON
            layers |= {f"p_moderate_lead{lead}": np.where(is_dry, np.nan, values), f"dry_season_lead{lead}": is_dry}
        backend = InMemory(maps.grid, [NOW], np.array([list(layers.values())], float), list(layers))
        return Maps(
            backend,
            replace(maps.about, lead=(1, 2), oceans={NOW: self.oceans.get(maps.about.quantity.scale, {})}),
            maps.region,
        )

    def _maps(self, scale, region):
        values = self.values(scale)
        is_dry = np.array([self.dry_season & (month.month == 8) for month in self.months])
        bands = dict.fromkeys(MAP_BANDS, np.full(values.shape, np.nan)) | {"spei": values}
        bands["dry_season"] = np.where(np.isnan(values) & ~(is_dry & (self.name == "spi")), np.nan, is_dry)
        if self.error:
            bands |= {
                f"p_{name}": norm.cdf(cut, values, self.error)
                for name, cut in zip(("moderate", "severe", "extreme"), CUTS[1:], strict=True)
            }
        home = InMemory(region.grid, self.months, np.stack(list(bands.values()), axis=1).astype("f4"))
        return Maps(home, Description(Quantity(self.name, scale), [[cut, cut] for cut in CUTS]), region)


def drawn_case(seed):
    rng = np.random.default_rng(seed)

    def sometimes(chance=0.4):
        return rng.random() < chance

    months = list(pd.period_range(end=NOW, periods=rng.choice([1, 30, 70, 110]), freq="M"))
    if len(months) > 1 and sometimes():
        del months[-rng.integers(2, 5)]
    index = {}
    for scale in (3, 12) if sometimes() else (3,):
        level = rng.normal(0, 1, len(months))
        level[-rng.integers(1, 6) :] = rng.normal(-0.8, 1)
        pattern = rng.normal(0, 0.6, (len(months), HEIGHT, WIDTH)) + np.linspace(-1, 1, WIDTH) * rng.normal()
        values = (level[:, None, None] + pattern).astype("f4").astype(float)
        if sometimes(0.25):
            values[[month.month == 8 and sometimes(0.6) for month in months]] = values[-1]
        index[scale] = values
    case = Case(rng.choice(["spi", "spei"]), months, index, error=0.5 if sometimes() else None)
    case.dry_season[:, : rng.choice([0, 0, 3, 8, WIDTH])] = True
    for values in index.values():
        values[:, 0, WIDTH - rng.choice([0, 1, 6]) :] = np.nan
        if sometimes(0.15):
            values[-1, 1:] = np.nan
    layouts = [{}, {"A": (0, 4), "B": (4, 13)}, {"A": (0, 1), "B": (1, 2)}, {"A": (0, 5), "B": (5, 9), "C": (9.95, 30)}]
    case.zones = layouts[rng.integers(len(layouts))]
    for scale in index if sometimes(0.8) else ():
        case.ahead[scale] = np.where(
            np.isnan(index[scale][-1]), np.nan, rng.beta(2, rng.uniform(1, 9), (HEIGHT, WIDTH))
        )
        if case.name == "spi":
            today = case.dry_season
            case.ahead[scale][rng.choice([today, today, today[:, ::-1], today & False, today | True])] = IN_DRY_SEASON
    return case


def figure(text, pattern):
    """The percentages that stand at each # of a pattern, as the limits that their words allow. None without a match."""
    found = re.search(pattern.replace("#", r"((?:less than |more than )?\d+)%"), text)
    limits = {"less than 1": (1e-9, 1), "more than 99": (99, 100 - 1e-9), "0": (0, 0), "100": (100, 100)}
    return found and [limits.get(each) or (int(each) - 0.5, int(each) + 0.5) for each in found.groups()]


def assert_says(text, pattern, *values):
    found = figure(text, pattern)
    assert found, (pattern, text)
    for (low, high), value in zip(found, values, strict=True):
        assert low - 1e-4 <= value <= high + 1e-4, (pattern, value, text)


class Cells:
    """The newest map of a case."""

    def __init__(self, case, scale=3):
        self.now, self.error = case.values(scale)[-1], case.error
        self.hidden = case.dry_season & (case.name == "spi")
        self.mapped = self.hidden | ~np.isnan(self.now)

    def share(self, chosen, columns=slice(None)):
        return 100 * np.nansum((chosen * self.mapped)[:, columns]) / self.mapped[:, columns].sum()

    @property
    def expected(self):
        return self.share(norm.cdf(-1, self.now, self.error) if self.error else self.now <= -1)


def check_state(case, text):
    cells = Cells(case)
    land = "the area" if cells.mapped.all() else "the mapped area"
    moderate, severe, extreme = (cells.share(cells.now <= cut) for cut in CUTS[1:])
    if cells.mapped.mean() < 0.94:
        assert_says(text, "The map covers # of the area", 100 * cells.mapped.mean())
    if cells.hidden.any():
        assert_says(
            text, f"(?:, |dry season in )# of {land}(?: is in its dry season|\\. So)", cells.share(cells.hidden)
        )
    if cells.share(cells.hidden) == 100:
        assert " is in moderate" not in text
    elif not moderate:
        assert f"less than 1% of {land} is in moderate" in text
    else:
        assert_says(text, f"# of {land} is in moderate drought or worse, and # is in severe", moderate, severe)
    if extreme > 5.01:
        assert_says(text, f"Extreme drought covers # of {land}", extreme)
    in_dry_season = cells.share((cells.now <= -1) & case.dry_season)
    assert ("heat alone" in text) == (in_dry_season > 0)
    if in_dry_season:
        assert_says(text, "Of the area in drought, # is in its dry season", 100 * in_dry_season / moderate)

    real_zones = {name: slice(*ends) for name, ends in case.zones.items() if name != "C"}
    shares = {name: cells.share(cells.now <= -1, at) for name, at in real_zones.items() if cells.mapped[:, at].any()}
    if named := re.search(r"worst zone is (\w)", text):
        assert shares[named[1]] > max(*shares.values(), moderate) - 1
        is_whole = cells.mapped[:, real_zones[named[1]]].all() and case.zones[named[1]][1] <= WIDTH
        part = "the area" if is_whole else "the mapped area"
        assert_says(text, f"with # of {part} there", shares[named[1]])
    else:
        assert len(shares) < 2 or not moderate or max(shares.values()) < moderate + 1e-4


def check_comparison(case, text):
    values = pd.DataFrame(case.values().reshape(len(case.months), -1), pd.PeriodIndex(case.months))
    means, counts = values.mean(axis=1), values.count(axis=1)
    augusts = means[means.index.month == 8].dropna()
    if not counts[NOW]:
        assert "For the time of year" not in text
        return
    if not 0.8 <= counts[NOW] / counts[augusts.index].median() <= 1.25 or len(augusts) < 5:
        assert "cannot be ranked" in text or "too few earlier years" in text
        return
    rank, years = augusts.rank()[NOW], f"of the {len(augusts)} years since {augusts.index[0].year}"
    if (tied := (augusts == augusts[NOW]).sum()) > 1:
        assert f"one of {tied} equal years, which share rank {rank:g} (1 = driest) {years}" in text
    else:
        from_wettest = len(augusts) + 1 - rank
        side = "driest" if rank <= from_wettest else "wettest"
        assert f"it is the {ORDINALS[int(min(rank, from_wettest)) - 1]}{side} {years}" in text

    cells = Cells(case)
    if cells.share(cells.hidden) > 50 or means[NOW] > -0.5:
        assert "the drought" not in text
        return
    start = NOW
    while means.get(start - 1, 0) <= -0.5:
        start -= 1
    said = "began in" if start - 1 in means.index else "since at least"
    assert f"{said} {start.strftime('%B %Y')}" in text


def check_outlook(case, text):
    def then(scale):
        probabilities = case.ahead[scale][~np.isnan(case.ahead[scale])]
        return 100 * probabilities.clip(0).mean(), 100 * np.mean(probabilities == IN_DRY_SEASON)

    if 12 in case.index and (longer := Cells(case, 12)).share(longer.hidden) < 100:
        if "(12-month)" in text:
            assert_says(text, r"from # to # \(12-month\)", longer.expected, then(12)[0])
        else:
            assert_says(text, "is now: 12-month #", longer.share(longer.now <= -1))
    if not case.ahead:
        assert "This map has no outlook" in text
        return
    cells, (expected, dry_then) = Cells(case), then(3)
    verb = re.search(r"expected to (rise|fall|change little)", text)
    if dry_then == 100:
        assert_says(text, "In October 2011, # of the (?:mapped )?area will be in its dry season", 100)
        assert not verb
        return
    (low, _), (_, high) = figure(text, "likely to lie between # and #")
    assert low - 0.5 <= expected <= high + 0.5
    will_change = 100 * np.mean(((case.ahead[3] == IN_DRY_SEASON) != cells.hidden)[~np.isnan(case.ahead[3])])
    if will_change > 5.01:
        assert_says(
            text, "# of the (?:mapped )?area is expected in moderate drought or worse in October 2011", expected
        )
        assert not verb
    elif verb:
        change = expected - cells.expected
        assert verb[1] == ("rise" if change >= 5 else "fall" if change <= -5 else "change little")
        assert_says(text, "from # to # by October 2011", cells.expected, expected)
        assert ("not a recovery" in text) == (verb[1] == "fall")
    else:
        assert will_change > 4.99


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32))
def test_each_sentence_agrees_with_the_cells(service, seed):
    case = drawn_case(seed)
    text = " ".join(case.opening(service))
    check_state(case, text)
    check_comparison(case, text)
    check_outlook(case, text)


@pytest.fixture
def drought():
    """Six years. Three of the ten columns are in extreme drought since July, and three more in moderate."""
    months = list(pd.period_range("2006-01", NOW, freq="M"))
    short = np.broadcast_to(np.linspace(0, 1, len(months))[:, None, None], (len(months), HEIGHT, WIDTH)).copy()
    short[7], short[-2:] = -3, [-2.2] * 3 + [-1.2] * 3 + [0] * 4
    ahead = {3: np.full((HEIGHT, WIDTH), 0.3), 12: np.full((HEIGHT, WIDTH), 0.9)}
    people = {"mild": 9e6, "moderate": 1_200_000, "extreme": 34_567, "unmapped": 180_000}
    zones = {"Hills {date}": (0, 5), "Coast": (5, 10)}
    return Case("spei", months, {3: short, 12: short * 0 - 1.1}, zones=zones, ahead=ahead, people=people)


def test_a_drought_in_full(service, drought):
    first, second, third = drought.opening(service)
    assert first == (
        "In August 2011, 60% of the area is in moderate drought or worse (home to about 1,230,000 people), and 30% is "
        "in severe drought or worse; the worst zone is Hills {date}, with 100% of the area there in moderate drought "
        "or worse. Extreme drought covers 30% of the area. About 180,000 people live where there is no map."
    )
    assert second == (
        "For the time of year, it is the second driest of the 6 years since 2006, and the drought that began in "
        "July 2011 is so far the second worst of the 2 on record."
    )
    assert re.sub(r"between \d+% and \d+%", "there", third) == (
        "With usual weather, the share of the area in moderate drought or worse is expected to fall from 60% to 30% by "
        "October 2011. It is likely to lie there. Such a fall is not a recovery: the 3-month time scale forgets "
        "earlier dry months by itself. On longer time scales, the share is expected to go from 100% to 90% (12-month) "
        "by October 2011."
    )


def test_the_outlook_says_what_it_rests_on_at_each_scale(service, drought):
    indices = {"nino34": 2.56, "iod": -0.4, "my {index}": 0}
    third = replace(drought, oceans={3: indices, 12: indices}).opening(service)[2]
    assert third.startswith(
        "Given Niño 3.4 at +2.56, the Indian Ocean Dipole at -0.40 and my {index} at 0.00, the share of the area in "
        "moderate drought or worse is expected to fall from 60% to 30% by October 2011."
    )
    assert "usual weather" not in third and "need not be a recovery" in third and third.endswith("October 2011.")
    assert replace(drought, oceans={3: indices}).opening(service)[2].endswith("2011. That assumes usual weather.")
    third = replace(drought, oceans={12: {"iod": 1}}).opening(service)[2]
    assert third.startswith("With usual weather") and third.endswith("That allows for the Indian Ocean Dipole.")


def test_a_translation_has_its_own_months_marks_and_order(service, drought, tmp_path):
    path = tmp_path / "de.toml"
    months = json.dumps(["Januar", "Februar", "März", *"4567", "Ernting", *"9ABC"])
    path.write_text(
        f'state = "{{people}}: {{moderate}}, {{date}}."\nstate_people = "{{people}}"\nmonths = {months}\n'
        'percent = "{number} %"\nthousands_mark = "."\ndecimal_mark = ","'
    )
    assert drought.opening(service, Wording(path))[0].startswith("1.230.000: 60 %, Ernting 2011.")
    assert Wording(path).number(-1234.56, 1) == "-1.234,6"
