"""A year of monthly jobs on the generated world, with nobody watching."""

import html
import re
from dataclasses import replace

import by_hand
import pandas as pd
import pytest

from gee_drought import Study
from gee_drought.core.errors import DroughtError
from gee_drought.offline.world import products
from gee_drought.study.demo import write_demo

YEAR = pd.period_range("2018-01", "2018-12", freq="M")


def on_this_day_or_the_next(study):
    """The random faults can call a task too heavy in each of its forms. The job then fails until its next run."""
    try:
        return study.monthly(refresh=True, bulletin=True)
    except DroughtError as error:
        assert "too heavy even in the smallest pieces" in str(error)
        return study.monthly(refresh=True, bulletin=True)


@pytest.mark.long
def test_twelve_months_leave_twelve_maps_and_twelve_true_bulletins(tmp_path, today, monkeypatch, request):
    path = write_demo(tmp_path, resolution=0.1)
    text = path.read_text().replace('end = "2019-06"', 'end = "2017-12"').replace('end = "2018-04"', 'end = "2017-12"')
    path.write_text(text.replace("generated = true", 'generated = true\nstore = "store"') + "[target]\nscales = [3]\n")
    records, catalog = pd.read_csv(tmp_path / "records.csv"), dict(products.PRODUCTS)
    request.addfinalizer(products.record.cache_clear)

    def study_in(month, folder, reported_until):
        """The sources have delivered this month, and most stations have reported up to another."""
        for asset, product in catalog.items():
            if product.cadence in ("pentad", "month") and product.start < "2000":
                monkeypatch.setitem(products.PRODUCTS, asset, replace(product, end=str(month.end_time)))
        products.record.cache_clear()
        today(str(month + 1))
        last_days = records["station_id"].gt("G010").map({True: str(reported_until + 1), False: str(month + 1)})
        records[records["date"] < last_days].to_csv(tmp_path / "records.csv", index=False)
        study = Study(path, tmp_path / folder)
        study.connection.transport.faults.rate = 0.2
        return study

    study_in(YEAR[0], "out", YEAR[0]).publish()
    for month in YEAR:
        if month.month == 7:
            study_in(month, "out", month).publish(refit=True)
        study = study_in(month, "job", month - int(month.month in (3, 8)))
        if month.month == 5:
            study.connection.transport.faults.task_errors += ["Internal error."] * 9
            with pytest.raises(Exception, match="Internal error"):
                study.monthly(refresh=True, bulletin=True)
            continue
        result = on_this_day_or_the_next(study)
        assert result.status in (0, 3) and ("Provisional" in result.bulletin.read_text()) == (month.month in (3, 8))

    spei = study.series(3).to_xarray()["spei"]
    pages = sorted((tmp_path / "job/monthly").glob("bulletin-*.html"))
    assert len(spei) == len(pages) == 12
    areas, models = by_hand.zone_history(spei), []
    for month, page in zip(YEAR, (html.unescape(each.read_text()) for each in pages), strict=True):
        first, second, third = re.findall("<p>(.*?)</p>", re.search('id="summary">(.*?)</div>', page)[1])
        assert f"In {month.strftime('%B %Y')}," in first and "This map is final" in page
        assert float(re.search(r"(\d+)%", first)[1]) == pytest.approx(areas.at[str(month), "moderate"], abs=1.1)
        history = pd.read_csv(tmp_path / "job/monthly/history.csv").query("zone == '(whole region)'")
        means = history.set_index("month")["mean"][: str(month)]
        assert means.index.tolist() == pd.period_range("2013-01", month, freq="M").astype(str).tolist()
        assert means["2018-01":].tolist() == pytest.approx(areas["mean"][: str(month)].tolist(), abs=1e-3)
        rank = int(means[means.index.str[5:] == str(month)[5:]].rank().iloc[-1])
        order = ["", "second ", "third "][min(rank, 7 - rank) - 1]
        assert f"it is the {order}{'driest' if rank <= 3 else 'wettest'} of the 6 years since 2013" in second
        outlook = pd.read_csv(tmp_path / f"job/monthly/outlook-{month}.csv").query("lead == 2").iloc[0]
        assert f"to {outlook['expected_moderate_or_worse']:.0f}% by" in third.replace("less than 1%", "0%")
        models.append(re.search(r"Model: blend (\w+)", page)[1])
    assert len(set(models[:6])) == len(set(models[6:])) == 1 and models[0] != models[-1]
