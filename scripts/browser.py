"""Chromium under Playwright, for the tests and the benchmark of the pages."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"]
ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


def find_chromium() -> str | None:
    chosen = os.environ.get("TOKENPACE_CHROMIUM")
    return next(filter(None, map(shutil.which, [chosen] if chosen else [*NAMES, ON_MACOS])), None)


@contextlib.contextmanager
def chromium(program: str) -> Iterator[Browser]:
    # No name resolves, so the browser's own services cannot call out.
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=flags) as browser,
    ):
        yield browser
