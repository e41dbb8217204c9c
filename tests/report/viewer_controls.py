"""Working the viewer in a browser."""

import re

import numpy as np
import pandas as pd
from axe_playwright_python.sync_playwright import Axe

SCREENS = {"desktop": {"width": 1200}, "phone": {"width": 360, "height": 660, "has_touch": True, "is_mobile": True}}


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def choose(page, **controls):
    for control, value in controls.items():
        page.select_option(f"#{control}", str(value))
        settled(page)


def readings(page, frame=0):
    """By row and column, what a tap on each cell reads."""
    script = """at => { const { width, height, box: [left, top, right, bottom], textAt } = frames[at].picture;
        return Array.from({ length: height }, (_, row) => Array.from({ length: width }, (_, column) =>
            textAt([left + (column + .5) / width * (right - left), top + (row + .5) / height * (bottom - top)]))); }"""
    return np.array(page.evaluate(script, frame))


def values(page):
    return np.vectorize(lambda text: float(re.sub("[^-.0-9]", "", text) or "nan"))(readings(page))


def colours(page, figure="map"):
    """By row and column, as they are drawn. A cell without a value is empty."""
    script = (
        """canvas => [canvas.width, ...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data]"""
    )
    width, *channels = page.eval_on_selector(f"#{figure} canvas", script)
    cells = ["#" + bytes(each[:3]).hex() if each[3] else "" for each in np.reshape(channels, (-1, 4)).tolist()]
    return np.reshape(cells, (-1, width))


def rows(page, table):
    return page.eval_on_selector_all(
        f"{table} tr", "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    )


def downloaded(page, button, **options):
    with page.expect_download() as download:
        page.click(button)
    return pd.read_csv(download.value.path(), **options), download.value.suggested_filename


def on_screen(page, bounds, lon, lat):
    """From where the map's picture lies, which covers these bounds."""
    picture, (west, south, east, north) = page.locator("#map canvas").bounding_box(), bounds
    x = picture["x"] + picture["width"] * (lon - west) / (east - west)
    return x, picture["y"] + picture["height"] * (north - lat) / (north - south)


def press(page, x, y):
    page.touchscreen.tap(x, y) if page.evaluate("navigator.maxTouchPoints") else page.mouse.click(x, y)
    return settled(page)


def touch(page, *fingers):
    """Each finger moves from one point to another, as the browser's own input."""
    session, paths = page.context.new_cdp_session(page), [np.linspace(*ends, 9).tolist() for ends in fingers]
    for step, points in enumerate(zip(*paths, strict=True)):
        points = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    # Resting fingers leave the page no momentum.
    page.wait_for_timeout(200)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def assert_sound(page):
    """It fits its window, passes the accessibility check, and has raised no error and asked for nothing."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], [node["target"] for node in each["nodes"]]) for each in violations] == []
    assert page.outside == page.alerts == []
