"""Headless Chromium that can reach only loopback. The fixtures are registered in conftest.py."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest
from playwright.async_api import Browser, Page, Route, async_playwright, expect

from support.tools import require_tool

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class Tab:
    """A page with storage of its own, and what went wrong in it."""

    page: Page
    outside_requests: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@pytest.fixture(scope="session")
async def chromium() -> AsyncIterator[Browser]:
    executable = require_tool("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield browser
        await browser.close()


@pytest.fixture
async def tab(chromium: Browser) -> AsyncIterator[Tab]:
    """Requests for other hosts are refused and listed. Console errors include Content-Security-Policy's."""
    async with await chromium.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab = Tab(await context.new_page())

        async def refuse(route: Route) -> None:
            tab.outside_requests.append(route.request.url)
            await route.abort()

        await context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", refuse)
        tab.page.on("pageerror", lambda error: tab.errors.append(error.message))
        tab.page.on("console", lambda line: tab.errors.append(line.text) if line.type == "error" else None)
        yield tab
