"""A page as a PDF file. Chromium prints it, so it looks as in a browser, in any script."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import atomic

HOW_TO_INSTALL = "Run `pip install 'gee-drought[pdf]'`, and then `playwright install --with-deps chromium`."


def print_pages(pages: Sequence[Path]) -> None:
    """Write each beside itself. With none, it only tries the browser."""
    # Playwright refuses a thread that has an event loop, as a notebook's has.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(_print, pages).result()


def _print(pages: Sequence[Path]) -> None:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise DroughtError(f"A PDF needs the extra `pdf`. {HOW_TO_INSTALL}") from None
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(java_script_enabled=False, offline=True)
            for page in pages:
                tab.goto(page.resolve().as_uri())
                with atomic(page.with_suffix(".pdf")) as scratch:
                    tab.pdf(path=scratch, prefer_css_page_size=True, tagged=True)
    except Error as error:
        raise DroughtError(
            f"Chromium could not print a PDF: {error.message.splitlines()[0]} {HOW_TO_INSTALL}"
        ) from None
