"""Pages in a real Chromium, with everything that they log or ask for on record."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}


@dataclass
class Visit:
    page: Page
    complaints: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)

    def wait_for_charts(self):
        for chart in self.page.locator(".chart:visible").all():
            chart.and_(self.page.locator("[data-drawn]")).wait_for()


@contextmanager
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextmanager
def visit(browser, file, viewport=LAPTOP, **options):
    with browser.new_context(viewport=viewport, offline=True, **options) as context:
        page, address = context.new_page(), file.as_uri()
        seen = Visit(page)
        page.on("console", lambda log: log.type in ("error", "warning") and seen.complaints.append(log.text))
        page.on("pageerror", lambda error: seen.complaints.append(str(error)))
        page.on("request", lambda request: request.url == address or seen.requests.append(request.url))
        page.goto(address)
        yield seen


@contextmanager
def served_page(browser, origin):
    """A page that can reach one local server and nothing else. Its waits are long, as only a failure sits them out."""
    with browser.new_context(viewport=LAPTOP, base_url=origin) as context:
        context.route(lambda url: not url.startswith(f"{origin}/"), lambda route: route.abort())
        context.set_default_timeout(120_000)
        yield context.new_page()
