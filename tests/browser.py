"""Chromium for the tests of pages. Import the fixtures by name."""

import shutil

import pytest

HOSTILE = "<img src=x onerror=alert(1)>'\"<!--<script>.png"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield driver.chromium.launch(executable_path=executable, args=[*quiet, "--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens an address. Any script error, dialog, refusal by the page's policy or request elsewhere fails the test."""
    context, problems = browser.new_context(viewport={"width": 1100, "height": 800}), []

    def open_page(url):
        page, allowed = context.new_page(), (url.rpartition("/")[0], "data:", "blob:")
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: "Security Policy" in message.text and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(allowed) or problems.append(request.url))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not problems
