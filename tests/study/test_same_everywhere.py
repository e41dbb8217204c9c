"""A study, Python and the command line take the same values, and give the same results."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
import small_study
import xarray as xr

import gee_drought as gd
from gee_drought.cli.indices_command import indices
from gee_drought.stations import StationSettings
from gee_drought.stations.indices.standardise import parse_reference
from gee_drought.study.config import PeriodSettings

PERIOD = {"start": "2008-01", "end": "2013-06", "train_end": "2011-12"}


def baseline_of(service, given):
    sources = {"precipitation": "era5-land"}
    return gd.Predictors(service, gd.Region([0, 0, 1, 1], 0.5), sources, ["spi_1"], given).baseline


@pytest.mark.parametrize(
    "given",
    [
        "2001-2011",
        " 2001:2011",
        "2001-01:2011-12",
        [2001, 2011],
        ("2001/1", "2011-12-31"),
        slice("2001", "2011"),
        np.array(["2001-01-01T00:00", "2011-12-01T00:00"], "datetime64[ns]"),
    ],
    ids=str,
)
def test_years_of_normal_are_written_alike_everywhere(service, given):
    expected, baseline = (pd.Period("2001-01", "M"), pd.Period("2011-12", "M")), baseline_of(service, given)
    assert parse_reference(given) == (baseline.first, baseline.last) == expected
    assert PeriodSettings(**PERIOD, baseline=given).baseline == ("2001-01", "2011-12")


@pytest.mark.parametrize("given", ["2011", 2011, "2011-12"])
def test_one_end_alone_is_refused_everywhere(service, given):
    for read in (parse_reference, lambda each: baseline_of(service, each)):
        with pytest.raises(gd.DroughtError, match="takes START:END"):
            read(given)
    with pytest.raises(ValueError, match="takes START:END"):
        PeriodSettings(**PERIOD, baseline=given)


def test_the_command_offers_every_way_of_filling():
    (option,) = (each for each in indices.params if each.name == "fill")
    assert tuple(option.type.choices) == get_args(StationSettings.model_fields["fill"].annotation)


def test_a_studys_maps_look_back_into_its_history_as_its_tables_do(published):
    study = gd.Study(published / "study.toml", published / "out")
    for name, own in study.maps(3).select("2012-01").area_tables().items():
        written = study.areas()[name].query("scale == 3 and month == '2012-01'").drop(columns="scale")
        pd.testing.assert_frame_equal(own, written.reset_index(drop=True), check_dtype=False)
    assert own["months_mapped"].min() > 11.9


def test_maps_are_not_joined_to_the_history_of_a_changed_study(published):
    maps = gd.Study(published / "study.toml", published / "out").maps(3)
    small_study.edit(published, "scales = [1, 3]", "scales = [1]")
    with pytest.raises(gd.DroughtError, match="changed since these maps were made"):
        maps.area_tables()


def test_the_series_looks_back_into_its_history_as_its_bulletin_does(published, job):
    job("monthly", "--month", "2013-07", "--bulletin")
    own = gd.Study(published / "study.toml", published / "job").series(3).area_tables()["months_in_drought"]
    written = pd.read_csv(published / "job/monthly/months_in_drought-2013-07.csv").query("scale == 3")
    np.testing.assert_allclose(own["months_in_drought"], written["months_in_drought"], rtol=1e-6)
    assert own["months_mapped"].min() > 11.9


def test_a_study_exports_its_maps_to_netcdf(published, run):
    run("export", "--what", "map", "--month", "2012-03", "--to", published / "march.nc")
    for scale in (1, 3):
        own = xr.load_dataset(published / f"out/maps/spei_{scale}.nc")["spei"].sel(time=["2012-03-01"])
        np.testing.assert_array_equal(xr.load_dataset(published / f"march_spei_{scale}.nc")["spei"], own)
    (published / "march_spei_1.nc").unlink()
    assert "--overwrite" in run("export", "--what", "map", "--month", "2012-03", "--to", published / "march.nc", code=1)
    assert not (published / "march_spei_1.nc").exists()
