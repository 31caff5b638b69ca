"""The system's Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

# Chromium resolves no name but loopback's, so neither a page nor the browser reaches further.
_ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


def _missing(what):
    if os.environ.get("TFREPAIR_REQUIRE_BROWSER") == "1":
        pytest.fail(f"{what} is not installed, and TFREPAIR_REQUIRE_BROWSER=1")
    pytest.skip(f"{what} is not installed")


@contextmanager
def chromium_page(width=1400, height=1000):
    """Yields a blank page. Without a browser the test skips, or fails if one is required."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        _missing("Chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _missing("Playwright")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_ARGUMENTS)
        try:
            yield browser.new_page(viewport={"width": width, "height": height})
        finally:
            browser.close()
