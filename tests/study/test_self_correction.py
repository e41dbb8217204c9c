"""The series makes a map again when its inputs were revised, set aside or cleared, and never because they vanished."""

import by_hand
import numpy as np
import pandas as pd
import pytest
from issued_maps import about, stored
from weather_feed import PUBLISHED_AT

from gee_drought.earthengine import assets

pytestmark = pytest.mark.long

JULY = "2013-07"


def kept_maps(feed):
    study, found, _ = stored(feed.folder)
    return [
        name[:7] for name in assets.children(study.connection, found.collection.replace("/maps-", "/earlier-maps-"))
    ]


def page(feed, month):
    return (feed.folder / f"out/monthly/bulletin-{month}.html").read_text()


def test_a_revised_source_remakes_a_final_map_and_the_next_bulletin_says_how_far_it_moved(feed):
    right = feed.rain.copy(), feed.rain2.copy()
    for values in (feed.rain, feed.rain2):
        values[feed.at(JULY), :, 5:] *= 0.2
    feed.deliver(JULY).run("monthly")
    preliminary = {scale: feed.spei(JULY, scale) for scale in (1, 3)}
    assert about(feed.folder, JULY)["provisional"] == 0
    feed.rain, feed.rain2 = right
    feed.deliver(JULY).run("monthly", "--no-refresh", code=3)
    assert "The earlier map of 2013-07 is kept" in feed.deliver("2013-08").run("monthly", "--bulletin")
    assert kept_maps(feed) == [JULY]

    table = pd.read_csv(feed.folder / "out/monthly/revisions-2013-08.csv")
    assert ((table["now"] - table["earlier"]).abs() >= 5).all() and set(table["month"]) == {JULY}
    east = table.query("zone == 'East'").set_index("scale")
    for scale, earlier in preliminary.items():
        by_count = [100 * np.mean(each[:, 5:] <= -1) for each in (earlier, feed.spei(JULY, scale))]
        is_notable = abs(by_count[0] - by_count[1]) >= 5
        listed = east.loc[scale, ["earlier", "now"]].tolist() if scale in east.index else None
        assert listed == (pytest.approx(by_count, abs=0.5) if is_notable else None)
    main = east.index.max()
    shares = f"went from {east.at[main, 'earlier']:.0f}% to {east.at[main, 'now']:.0f}% (East, {main}-month time scale)"
    assert "The map of July 2013 was made again" in page(feed, "2013-08") and shares in page(feed, "2013-08")
    feed.deliver("2013-09").run("monthly", "--bulletin")
    assert "made again" not in page(feed, "2013-09") and kept_maps(feed) == [JULY]


def test_a_gauge_that_is_later_found_faulty_leaves_a_final_map(feed):
    feed.gauge[feed.at(JULY, "2013-09"), 0] = 0
    feed.deliver(JULY).run("monthly", "--month", JULY)
    assert about(feed.folder, JULY).items() >= {"provisional": 0, "stations_reported": 14}.items()
    feed.deliver("2013-10", stations="2013-09").run("monthly", "--month", JULY)
    assert about(feed.folder, JULY)["stations_reported"] == 13 and kept_maps(feed) == [JULY]
    feed.edit("[stations]", '[stations]\ntrusted = ["S00"]').run("monthly", "--month", JULY)
    assert about(feed.folder, JULY)["stations_reported"] == 14 and kept_maps(feed) == [JULY] * 2


def test_a_map_outlasts_reports_and_source_months_that_vanish(feed):
    feed.gauge[feed.at(JULY), :4] = np.nan
    feed.deliver(JULY).run("monthly")
    issued = stored(feed.folder)[2]
    assert "Inputs of 2013-07 have vanished" in feed.deliver(JULY, stations=PUBLISHED_AT).run("monthly", code=3)
    feed.deliver(JULY, rain2="2013-05").run("monthly", code=3)
    feed.gauge[feed.at(PUBLISHED_AT), 0] = np.nan
    feed.deliver(JULY).run("monthly", code=3)
    assert stored(feed.folder)[2] == issued and about(feed.folder, JULY)["stations_reported_1"] == 10


def test_a_revised_source_also_corrects_the_map_of_an_earlier_model(feed):
    feed.deliver(JULY).run("monthly")
    feed.edit("n_estimators = 5", "n_estimators = 6").edit("[maps]", "[maps]\nhistory = false").run("publish")
    feed.run("monthly", code=3)
    feed.rain[feed.at(JULY)] *= 0.7
    feed.deliver(JULY).run("monthly")
    assert kept_maps(feed) == [JULY] and about(feed.folder, JULY)["model_id"] == stored(feed.folder)[1].fit.id


def test_late_stations_correct_the_history(new_feed, today):
    today("2015-08")
    feed = new_feed.write_study().edit("scales = [1, 3]", "scales = [3]")
    assert "The monthly job corrects it" in feed.deliver("2015-06", stations=PUBLISHED_AT).run("publish")
    feed.run("monthly", "--bulletin")
    path = feed.folder / "out/monthly/history.csv"

    def history():
        return pd.read_csv(path).query("zone == '(whole region)'")["mean"].to_numpy()

    alone = history()
    assert "made again for 2013-07 to 2015-06" in feed.deliver("2015-06").run("monthly")
    timely = by_hand.zone_history(feed.open().map("2009-01:2015-06")[3]["spei"].load())["mean"]
    np.testing.assert_allclose(history(), timely, atol=1e-4)
    assert np.abs(alone - timely).max() > 0.1
    feed.rain[feed.at("2014-01")] *= 0.5
    assert "so the history stays as it is" in feed.deliver("2015-06", stations="2015-03").run("monthly", code=3)
    np.testing.assert_allclose(history(), timely, atol=1e-4)
    # A station that is withdrawn holds back no correction.
    feed.gauge[feed.at("2013-07", "2014-12"), 0] = np.nan
    assert "made again for 2013-07 to 2015-06" in feed.deliver("2015-06").run("monthly")


def test_a_map_that_records_its_fingerprint_alone_stays_until_its_inputs_change(feed):
    """As those of version 0.7 do."""
    feed.deliver(JULY).run("monthly")
    study, found, _ = stored(feed.folder)
    assets.set_properties(study.connection, f"{found.collection}/{JULY}", {}, ["basis"])
    assert "basis" not in about(feed.folder, JULY)
    feed.run("monthly", code=3)
    feed.gauge[feed.at(JULY), 0] += 10
    feed.deliver(JULY).run("monthly")
    assert kept_maps(feed) == [JULY]


@pytest.mark.parametrize("local", ["false", "true"])
def test_a_final_map_that_cannot_be_made_again_is_marked_provisional(new_feed, today, local):
    today("2013-09")
    feed = new_feed.write_study(stations=False).only_one_rain().edit("scales = [1, 3]", "scales = [1]")
    feed.edit("[maps]", f"[maps]\nhistory = false\nlocal = {local}").deliver(JULY).run("publish")
    feed.rain[feed.at(JULY)] = 0
    feed.edit("[maps]", '[maps]\ntrusted_months = ["2013-07"]').deliver(JULY).run("monthly", "--bulletin")
    pixels = feed.spei(JULY, 1)
    assert "This map is final" in page(feed, JULY)
    assert "2013-07 is now provisional" in feed.edit('["2013-07"]', "[]").run("monthly", code=3)
    assert "precipitation is set aside in July 2013" in page(feed, JULY) and "is provisional" in page(feed, JULY)
    np.testing.assert_array_equal(feed.spei(JULY, 1), pixels)
    # Blanking the month ends the doubt, but the map still holds the zeros.
    feed.rain[feed.at(JULY)] = np.nan
    assert "2013-07 is now provisional: a source has changed" in feed.deliver("2013-08").run("monthly")


def test_corrected_values_remake_a_map_although_a_report_is_withdrawn_and_a_loss_alone_does_not(feed):
    feed.gauge[feed.at(JULY), 0] = 5000
    feed.deliver(JULY).run("monthly", "--month", JULY)
    feed.gauge[feed.at(JULY), :3] = np.nan
    assert feed.deliver(JULY).open().monthly(JULY).doubts == kept_maps(feed) == []
    feed.gauge[feed.at(JULY), 5] += 20
    feed.deliver(JULY).run("monthly", "--month", JULY)
    assert kept_maps(feed) == [JULY] and about(feed.folder, JULY)["stations_reported_1"] == 11


@pytest.mark.parametrize("source", ["rain", "temp"])
def test_a_map_outlasts_a_hole_in_a_source(feed, source):
    feed.deliver(JULY).run("monthly", "--month", JULY)
    getattr(feed, source)[feed.at(JULY), :4, 0] = np.nan
    (_, doubt) = sorted(feed.deliver(JULY).open().monthly(JULY).doubts, reverse=True)
    assert "have vanished" in doubt and kept_maps(feed) == []
    feed.run("monthly", "--month", JULY, "--reissue")
    getattr(feed, source)[feed.at(JULY), :, :5] = np.nan
    assert "have vanished" in feed.deliver(JULY).run("monthly", "--month", JULY) and kept_maps(feed) == [JULY]


def test_a_mark_is_lifted_even_while_reports_are_gone(feed):
    feed.deliver(JULY).run("monthly", "--month", JULY)
    sound = feed.temp.copy()
    feed.temp[feed.at(JULY)], feed.gauge[feed.at(JULY), :7] = 0, np.nan
    assert "2013-07 is now provisional" in feed.deliver(JULY).run("monthly", "--month", JULY)
    feed.temp = sound
    # A file's name is no part of what the map was made from.
    (feed.deliver(JULY).folder / "rain.nc").rename(feed.folder / "renamed.nc")
    assert "2013-07 is final again" in feed.edit('"rain.nc"', '"renamed.nc"').run("monthly", "--month", JULY)
    assert about(feed.folder, JULY).items() >= {"provisional": 0, "stations_reported": 14}.items()


@pytest.mark.parametrize("lost", ["reports", "cells of another source", "cells of the same source"])
def test_a_map_of_a_revised_source_does_not_stay_final_while_it_is_held_back(feed, lost):
    feed.deliver(JULY).run("monthly", "--month", JULY)
    pixels = feed.spei(JULY)
    feed.rain[feed.at(JULY)] *= 0.7
    values = {"reports": feed.gauge, "cells of another source": feed.temp, "cells of the same source": feed.rain}[lost]
    whole = values.copy()
    values[feed.at(JULY), ..., :5] = np.nan
    assert "2013-07 is now provisional: a source has changed" in feed.deliver(JULY).run("monthly", "--month", JULY)
    np.testing.assert_array_equal(feed.spei(JULY), pixels)
    values[:] = whole
    feed.deliver(JULY).run("monthly", "--month", JULY)
    assert kept_maps(feed) == [JULY] and about(feed.folder, JULY)["provisional"] == 0
