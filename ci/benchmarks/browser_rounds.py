"""The harness of the `browser` benchmark: rounds of click, type and screenshot through Playwright.

Usage: browser_rounds.py FILE [compare]. The file has the plan, and gets the results.
"""

import hashlib
import io
import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

from PIL import Image


def digest(png):
    return hashlib.sha256(Image.open(io.BytesIO(png)).convert("RGB").tobytes()).hexdigest()


def play_round(page, x, y, text):
    start = time.perf_counter()
    page.mouse.click(x, y)
    page.keyboard.press("Control+a")
    page.keyboard.type(text)
    png = page.screenshot()
    return time.perf_counter() - start, digest(png)


def main(file, compares=""):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = [browser.new_page(viewport={"width": 1280, "height": 800}) for _ in range(2 if compares else 1)]
        pages[0].goto(os.environ["SIMDESK_PAGE"])
        for static in pages[1:]:
            # The same elements without the script, and without the picture that would hide their changes.
            static.set_content(re.sub(r"<script.*?</script>", "", pages[0].content()))
        rounds = [[play_round(page, *each) for page in pages] for each in json.loads(Path(file).read_text())]
    Path(file).write_text(json.dumps(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
