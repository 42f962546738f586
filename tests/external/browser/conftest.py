import os
import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright  # only `make test-browser` installs it

    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "Install chromium, or set CHROMIUM to the path of a Chrome or Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a page, which must ask for nothing else and log no error."""
    tab, file = browser.new_page(offline=True), tmp_path / "page.html"
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error))

    def open_page(html):
        file.write_text(html)
        tab.goto(file.as_uri())
        return tab

    yield open_page
    tab.close()
    assert (requests, errors) == ([file.as_uri()], [])
