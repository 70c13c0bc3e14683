"""A Playwright harness that aims by pixels or by ids, with or without a planted bug.

Usage: browser_harness.py pixels|ids ENDPOINT|own [ignores-ratio | off-by-one | stale | one-tab | dismisses]
"""

import os
import shutil
import sys

from model_loop import picture, run, text
from playwright.sync_api import sync_playwright

PROMPTS = {
    "pixels": """You operate a web browser. Answer with one command. x and y are pixels of the screenshot.
CLICK x y
TYPE "text"
PRESS keys, such as Control+a
SCROLL x y up|down
WAIT
DONE""",
    "ids": """You operate a web browser, and get a numbered list of elements. Answer with one command.
CLICK id
FILL id "text": replaces the text of a field
WAIT
DONE""",
}
LISTED = "button, input, textarea, select, p, [role=option]"
DESCRIBE = """element => [element.type ?? element.role ?? "text", element.ariaLabel ?? element.textContent,
    element.checked ? "checked" : element.type?.startsWith("text") ? element.value : ""]"""
KEYS = {"ctrl": "Control", "alt": "Alt", "shift": "Shift", "win": "Meta", "meta": "Meta"}


class Agent:
    def __init__(self, page, bug):
        self.page, self.bug = page, bug
        self.listings, self.elements = [], []
        page.set_default_timeout(1500)
        if bug != "dismisses":
            page.on("dialog", lambda dialog: dialog.accept())

    def follow_new_tab(self):
        if self.bug != "one-tab" and len(pages := self.page.context.pages) > 1:
            self.page = pages[-1]
            self.page.wait_for_selector("main", timeout=30_000)

    def screenshot(self):
        return picture(self.page.screenshot(timeout=30_000))

    def listing(self):
        self.elements = [each for frame in self.page.frames for each in frame.query_selector_all(LISTED)]
        lines = (f"[{index}] {' '.join(each.evaluate(DESCRIBE))}" for index, each in enumerate(self.elements))
        self.listings.append(text("\n".join(lines)))
        return self.listings[-2:][0 if self.bug == "stale" else -1]

    def point(self, x, y):
        ratio = 1 if self.bug == "ignores-ratio" else self.page.evaluate("devicePixelRatio")
        return int(x) / ratio, int(y) / ratio

    def element(self, index):
        return self.elements[int(index) + (self.bug == "off-by-one")]

    def perform(self, verb, *values):
        match verb, values:
            case "CLICK", [x, y]:
                self.page.mouse.click(*self.point(x, y))
            case "CLICK", [index]:
                self.element(index).click()
            case "FILL", [index, words]:
                self.element(index).fill(words)
            case "TYPE", [words]:
                self.page.keyboard.type(words)
            case "PRESS", [chord]:
                self.page.keyboard.press("+".join(KEYS.get(key, key) for key in chord.split("+")))
            case "SCROLL", [x, y, "up" | "down" as direction]:
                self.page.mouse.move(*self.point(x, y))
                self.page.mouse.wheel(0, 300 if direction == "down" else -300)
            case "WAIT", []:
                pass
            case _:
                raise ValueError("unknown command")
        if "invoice" in os.environ["SIMDESK_TASK"]:
            self.page.wait_for_timeout(1000)
            self.follow_new_tab()


def main(aims_by, endpoint, bug=""):
    with sync_playwright() as playwright:
        if endpoint == "own":
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 900, "height": 700}, device_scale_factor=2)
            page.goto(os.environ["SIMDESK_PAGE"])
        else:
            page = playwright.chromium.connect_over_cdp(endpoint).contexts[0].pages[0]
        agent = Agent(page, bug)
        run(PROMPTS[aims_by], agent.screenshot if aims_by == "pixels" else agent.listing, agent.perform)


if __name__ == "__main__":
    main(*sys.argv[1:])
