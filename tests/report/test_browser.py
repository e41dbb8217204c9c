"""The report and a live geemap map in headless Chromium."""

import io
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import loopback
import nbformat
import numpy as np
import pandas as pd
import PIL.Image
import pytest
from axe_playwright_python.sync_playwright import Axe

from gee_drought.core.classes import CLASS_COLOURS

STUDIES = [
    pytest.param("demo", marks=[pytest.mark.xdist_group("demo"), pytest.mark.long]),
    pytest.param("texas", marks=[pytest.mark.xdist_group("texas"), pytest.mark.long]),
]


@pytest.mark.parametrize("name", STUDIES)
def test_the_report_stands_alone_and_leads_with_the_scores(page, request, tmp_path, name):
    page.goto(shutil.copy(request.getfixturevalue(f"{name}_folder") / "report.html", tmp_path / "report.html").as_uri())
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 17 and min(widths) > 500 and page.outside == []
    tops = [page.locator(part).first.bounding_box()["y"] for part in ("#summary table", "nav", "img")]
    assert tops == sorted(tops) and tops[-1] < 800
    folder = request.getfixturevalue(f"{name}_folder")
    metrics = pd.read_csv(folder / "metrics.csv").query("split == 'stations-and-years'")
    predictions = pd.read_csv(folder / "tables/predictions.csv")
    for row, (scale, lines) in zip(page.locator("#summary tbody tr").all(), metrics.groupby("scale"), strict=True):
        index, score, stations, rival, _ = row.locator("td").all_text_contents()
        (own,) = lines.query("role == 'map'").itertuples()
        assert index == f"SPEI-{scale}"
        assert score.split() == f"{own.r2:.2f} ({own.r2_low:.2f} to {own.r2_high:.2f})".split()
        assert int(stations) == predictions.loc[predictions["scale"] == scale, "station_id"].nunique()
        assert rival.endswith(f"({lines.loc[lines['role'] == 'rival', 'r2'].max():.2f})")
    assert page.locator("#verdict li").count() == 4
    assert ("Generated data" in page.inner_text("body")) == (name == "demo")
    scores = pd.read_csv(folder / "tables/rain_scores.csv")
    shown = page.locator("#rain-scores td.number").all_text_contents()
    expected = scores.drop(columns="model").to_numpy().ravel()
    assert [float(each.replace(",", "")) for each in shown] == pytest.approx(expected, abs=0.051)


@pytest.mark.parametrize("name", STUDIES)
def test_the_report_has_its_contents_fits_any_window_and_is_accessible(page, request, name):
    page.goto((request.getfixturevalue(f"{name}_folder") / "report.html").as_uri())
    linked = page.eval_on_selector_all("nav a", "links => links.map(a => document.querySelector(a.hash).textContent)")
    assert linked == page.locator("nav a").all_text_contents() == page.locator("h2").all_text_contents()[1:]
    assert Axe().run(page).response["violations"] == []
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    assert page.locator("thead:visible").count() == page.locator("table").count()
    for width in (1100, 768, 360):
        page.set_viewport_size({"width": width, "height": 800})
        too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"
        assert page.eval_on_selector_all("html, .scroll", too_wide) == []
    # A row that has become a block still names each of its values.
    labels = "cells => cells.map(cell => getComputedStyle(cell, '::before').content.slice(1, -1))"
    assert page.eval_on_selector_all("#summary tr:first-child td", labels) == (
        page.locator("#summary th").all_text_contents()
    )


def test_names_stay_text_in_the_page(page, trained_folder):
    page.goto((trained_folder / "out/report.html").as_uri())
    assert {"<script>alert(1)</script>", "<script>", "=1+1"} <= set(page.locator("td").all_text_contents())
    assert page.locator("script").count() == 0 and page.alerts == []


@contextmanager
def served(code, folder):
    """The URL at which Voila shows a notebook of this code."""
    cells = [nbformat.v4.new_code_cell(source) for source in (loopback.FIRST_CELL, code)]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "map.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "voila", "map.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"JUPYTER_RUNTIME_DIR": str(folder)}) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


@pytest.mark.xdist_group("demo")
@pytest.mark.long
def test_a_geemap_map_draws_its_tiles_stations_and_legend(page, demo_folder, tmp_path):
    shutil.copytree(demo_folder, tmp_path / "out")
    study = "out/generated-input/monitor.toml"
    with served(
        f"from gee_drought import Study\nStudy({study!r}).explore('2018-01:2018-05', scale=3)", tmp_path
    ) as url:
        page.set_default_timeout(240_000)
        page.goto(url)
        page.wait_for_function(
            """() => { const tiles = [...document.querySelectorAll('img.leaflet-tile[src*="/maps/"]')];
                       return tiles.length && tiles.every(tile => tile.naturalWidth && tile.style.opacity == 1); }"""
        )
        picture = page.locator(".leaflet-container").screenshot(path=tmp_path / "map.png")
        assert page.locator("path.leaflet-interactive").count() >= 20
        assert "Drought class, SPEI-3" in page.inner_text("body") and "2018-05" in page.inner_text("body")
    shown = np.array(PIL.Image.open(io.BytesIO(picture)).convert("RGB"))
    assert sum((shown == tuple(bytes.fromhex(colour[1:]))).all(axis=-1).sum() for colour in CLASS_COLOURS[1:]) > 20_000
