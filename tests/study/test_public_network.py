"""A study on NOAA's stations, from a loopback server."""

import shutil

import pandas as pd
import pytest
import small_study
from command_line import command
from noaa_mirror import rows_of, station_path


def serve(mirror, folder, until):
    sites, records = (pd.read_csv(folder / name, dtype={"station_id": str}) for name in ("sites.csv", "records.csv"))
    for at, site in sites.iterrows():
        station, own = (
            f"XXM{at:08d}",
            records[(records["station_id"] == site["station_id"]) & (records["month"] <= until)],
        )
        if station_path(station) not in mirror.files:
            mirror.add(station, site["lat"], site["lon"], elements=["PRCP", "TAVG"])
        mirror.put(
            station, rows_of(station, small_study.MONTHS[: len(own)], PRCP=own["precip_mm"], TAVG=own["tmean_c"])
        )


@pytest.mark.long
def test_run_publish_and_a_monthly_job_that_refreshes_its_stations(mirror, tmp_path, trained_folder):
    study, out = small_study.write(tmp_path), tmp_path / "out"
    serve(mirror, tmp_path, until="2013-10")
    small_study.edit(tmp_path, 'sites = "sites.csv"\nrecords = "records.csv"', f'source = "GHCN"\nurl = "{mirror.url}"')

    mirror.faults[station_path("XXM00000003")] = [404]
    assert "1 of 18 stations could not be downloaded" in command("run", study, "--out", out)
    assert "Nothing has changed" not in command("run", study, "--out", out)
    report = (out / "report.html").read_text()
    assert "NOAA NCEI" in report and "Gridded rain may already contain these gauges" in report
    assert "NOAA NCEI" not in (trained_folder / "out/report.html").read_text()
    scores, from_files = (
        pd.read_csv(each / "metrics.csv").set_index(["model", "scale"]) for each in (out, trained_folder / "out")
    )
    # The ids differ, and with them the folds. A rival that does not learn from stations is all but the same.
    assert scores["n"].equals(from_files["n"]) and abs(scores["r2"] - from_files["r2"])["rainfall"].max() < 0.01
    asked = len(mirror.requests)
    assert "Nothing has changed" in command("run", study, "--out", out)
    command("publish", study, "--out", out)
    # Only the list of monthly rain, which this mirror lacks, is asked for again.
    assert {status for _, status, _ in mirror.requests[asked:]} <= {404}

    assert "2013-12 is provisional" in command("monthly", study, "--out", out)
    serve(mirror, tmp_path, until="2013-12")
    mirror.add("XXM0000NEW0", 11.9, 22.9, rows_of("XXM0000NEW0", small_study.MONTHS[:1], PRCP=[1]))
    said = command("monthly", study, "--out", out, "--refresh", "--bulletin")
    assert "done" in said and "provisional" not in said and not mirror.answers(station_path("XXM0000NEW0"))
    bulletin = (out / "monthly/bulletin-2013-12.html").read_text()
    assert "NOAA NCEI" in bulletin and "Gridded rain may already contain these gauges" in bulletin

    mirror.stop()
    assert "Going on with the copies" in command("monthly", study, "--out", out, code=4)
    shutil.rmtree(tmp_path / "ghcn-cache")
    assert "the host cannot be reached" in command("monthly", study, "--out", out, code=1)
