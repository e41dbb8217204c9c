import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"]


@pytest.fixture
def open_page():
    """Gives pages that reach files and loopback only. `outside` lists what else one asked for, and `alerts` its
    dialogs and errors."""
    if CHROMIUM is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)

        def open_page(width=1100, height=800, **options):
            page = browser.new_page(viewport={"width": width, "height": height}, **options)
            page.outside, page.alerts = [], []
            page.route(
                lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
                lambda route: (page.outside.append(route.request.url), route.abort()),
            )
            page.on("dialog", lambda dialog: (page.alerts.append(dialog.message), dialog.dismiss()))
            page.on("pageerror", lambda error: page.alerts.append(str(error)))
            return page

        yield open_page


@pytest.fixture
def page(open_page):
    return open_page()
