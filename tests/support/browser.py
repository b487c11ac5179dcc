"""Pages in a real Chromium, with everything that they log or ask for on record."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}
expect.set_options(timeout=30_000)


@dataclass
class Visit:
    page: Page
    complaints: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)


@contextmanager
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextmanager
def visit(browser, target, viewport=LAPTOP, fragment="", **options):
    """`target` is a file, or a loopback server's URL. Only requests for anything else are recorded."""
    is_file = isinstance(target, Path)
    with browser.new_context(viewport=viewport, offline=is_file, **options) as context:
        page, address = context.new_page(), target.as_uri() if is_file else f"{target}/"
        seen = Visit(page)
        page.on("console", lambda log: log.type in ("error", "warning") and seen.complaints.append(log.text))
        page.on("pageerror", lambda error: seen.complaints.append(str(error)))
        page.on("request", lambda request: request.url.startswith(address) or seen.requests.append(request.url))
        page.goto(address + fragment)
        yield seen


@contextmanager
def served_page(browser, origin):
    """A page that can reach one local server and nothing else. Its waits are long, as only a failure sits them out."""
    with browser.new_context(viewport=LAPTOP, base_url=origin) as context:
        context.route(lambda url: not url.startswith(f"{origin}/"), lambda route: route.abort())
        context.set_default_timeout(120_000)
        yield context.new_page()


@contextmanager
def quiet_page(browser, target, *arguments, **options):
    """Fails if the page logs a problem, asks the network for anything or is wider than the screen."""
    with visit(browser, target, *arguments, **options) as seen:
        seen.page.locator(".monitors").wait_for()
        yield seen.page
        assert (seen.complaints, seen.requests) == ([], [])
        assert seen.page.evaluate("document.documentElement.scrollWidth") <= seen.page.viewport_size["width"]


def wait_for_charts(page):
    """A chart is drawn when it nears the screen."""
    inside = "dialog " if page.locator("dialog[open]").count() else ""
    for chart in page.locator(f"{inside}.chart:visible").all():
        chart.scroll_into_view_if_needed()
        chart.and_(page.locator("[data-drawn]")).wait_for()
