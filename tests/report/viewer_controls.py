"""Working the viewer in a browser."""

import numpy as np


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def choose(page, **controls):
    for control, value in controls.items():
        page.select_option(f"#{control}", str(value))
        settled(page)


def trace(page, chart, key):
    return np.array(page.evaluate(f"document.getElementById('{chart}').data[0].{key}"), float)
