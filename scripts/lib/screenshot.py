"""Chats in the web page, and photographs it. Run it through scripts/screenshot."""

import tempfile
from pathlib import Path

from support import browser, real_models, serving, tools

# One conversation each; the last is the one shown.
QUESTIONS = [
    "Why is the sky blue?",
    "Suggest a name for a black cat.",
    "Write a short Python function that checks for a palindrome.",
]
WIDTH, HEIGHT = 1280, 600
SETTINGS = """localStorage.setItem("settings", '{"options": {"temperature": 0, "num_predict": 400}}')"""


def main() -> None:
    models = {f"{real_models.SMOLLM2}:Q8_0": real_models.smollm2()}
    window = {"viewport": {"width": WIDTH, "height": HEIGHT}, "device_scale_factor": 1.25, "color_scheme": "dark"}
    with (
        tempfile.TemporaryDirectory() as folder,
        serving.serving("linux", Path(folder), **models) as server,
        browser.chromium() as chromium,
        browser.visit(chromium, server.url, **window) as page,
    ):
        page.evaluate(SETTINGS)
        for question in QUESTIONS:
            page.get_by_label("New conversation").click()
            page.wait_for_url("**/#/chat")
            page.get_by_text("What would you like to know?").wait_for()
            page.get_by_label("Message", exact=True).fill(question)
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Regenerate").wait_for()
        hidden = page.locator("#scroller").evaluate("scroller => scroller.scrollHeight - scroller.clientHeight")
        page.set_viewport_size({"width": WIDTH, "height": HEIGHT + hidden})
        page.mouse.move(0, 0)
        page.screenshot(path=tools.ROOT / "docs/screenshot.png")


if __name__ == "__main__":
    main()
