"""The system's Chromium, headless, with no way to reach any host."""

import os
import shutil
from typing import Any, NamedTuple

import pytest

# No name or address resolves, so neither a page nor the browser itself connects to anything.
OFFLINE = ["--host-resolver-rules=MAP * ^NOTFOUND", "--no-proxy-server", "--disable-gpu"]
NO_BUS = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}


class Shown(NamedTuple):
    """`activity` is all that the page did beyond being loaded: requests, dialogs and messages."""

    page: Any
    activity: list[str]

    def text(self, selector="body"):
        return " ".join(" ".join(self.page.locator(selector).all_text_contents()).split())

    def count(self, selector):
        return self.page.locator(selector).count()


@pytest.fixture(scope="module")
def tabs():
    """Two tabs: as a reader has it, and one that ignores the page's content security policy."""
    sync_api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program, args=OFFLINE, env={**os.environ, **NO_BUS}
        )
        yield {
            guarded: _watched(chromium.new_page(bypass_csp=not guarded))
            for guarded in (True, False)
        }
        chromium.close()


def _watched(page):
    activity = []
    page.on("request", lambda request: activity.append(request.url))
    page.on("console", lambda message: activity.append(message.text))
    page.on("pageerror", lambda error: activity.append(str(error)))
    page.on("dialog", lambda dialog: (activity.append(dialog.message), dialog.dismiss()))
    return Shown(page, activity)


@pytest.fixture
def show(tabs, tmp_path):
    def load(html, width=1200, guarded=True):
        path, shown = tmp_path / "shown.html", tabs[guarded]
        path.write_text(html, encoding="utf-8")
        shown.page.set_viewport_size({"width": width, "height": 800})
        shown.activity.clear()
        shown.page.goto(path.as_uri())
        shown.activity.remove(path.as_uri())
        return shown

    return load
