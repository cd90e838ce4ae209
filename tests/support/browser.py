"""Debian's Chromium, driven by Playwright. Both are installed the first time that they are needed."""

import contextlib
import importlib
import shutil
import sys

from support import tools

PLAYWRIGHT = "playwright==1.65.2"
PATIENCE_MS = 200_000


def playwright():
    """The module playwright.sync_api."""
    folder = tools.cached(
        "playwright-" + tools.digest(PLAYWRIGHT, sys.version),
        lambda target: tools.call(sys.executable, "-m", "pip", "install", "--target", target, PLAYWRIGHT),
    )
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    module = importlib.import_module("playwright.sync_api")
    module.expect.set_options(timeout=PATIENCE_MS)
    return module


@contextlib.contextmanager
def chromium():
    tools.apt("chromium", "fonts-inter")
    with playwright().sync_playwright() as driver:
        # No name resolves, so that the browser's own services reach nothing either.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
        yield browser
        browser.close()


@contextlib.contextmanager
def visit(browser, url: str, **options):
    """A page that must end with no script error, no breach of its policy and no request to another origin."""
    faults = []
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
    context.set_default_timeout(PATIENCE_MS)
    context.on("request", lambda asked: asked.url.startswith((url, "data:", "blob:")) or faults.append(asked.url))
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page = context.new_page()
    page.goto(url)
    yield page
    context.close()
    assert faults == []
