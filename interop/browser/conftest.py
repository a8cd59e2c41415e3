"""A browser whose pages may neither fail nor reach another host, and the binary."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Browser, Page, Route, sync_playwright


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium, and put it on the path as `chromium`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    faults: list[str] = []

    def refuse(route: Route) -> None:
        faults.append(f"asked for {route.request.url}")
        route.abort()

    page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), refuse)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: faults.append(line.text) if "Content Security" in line.text else None)
    yield page
    page.close()
    assert not faults


@pytest.fixture
def rowhouse(tmp_path: Path) -> Callable[..., str]:
    """Runs a command in the test's folder, and returns its output."""

    def run(*arguments: str) -> str:
        command = [os.environ["ROWHOUSE"], "--db", "db", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run
