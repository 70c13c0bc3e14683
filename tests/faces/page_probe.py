"""Uses the page through Playwright's selectors, and prints what it finds as JSON. Usage: page_probe.py ENDPOINT URL"""

import json
import sys

from playwright.sync_api import Error, sync_playwright


def fails(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Error as error:
        return str(error)
    return ""


with sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(sys.argv[1]).contexts[0].pages[0]
    page.get_by_role("textbox", name="Street").fill("7 <b>Quay</b> Road")
    page.get_by_label("Notes").press_sequentially("Zoë")
    session = page.context.new_cdp_session(page)
    session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": "🙂", "text": "🙂"})
    for event in ({"type": "keyDown"}, {"type": "char", "text": "\r"}, {"type": "keyUp"}):
        session.send("Input.dispatchKeyEvent", event | {"key": "Enter"})
    page.get_by_role("checkbox", name="Gift").check()
    page.get_by_role("combobox", name="Size").select_option("Large")
    page.get_by_role("radio", name="Express").check()
    page.get_by_role("option", name="Row 30").click()
    found = {"snapshot": page.locator("main").aria_snapshot()}
    page.get_by_role("button", name="Ask").click()
    found["dialog"] = page.get_by_role("dialog").aria_snapshot()
    found["covered"] = fails(page.get_by_role("checkbox", name="Gift").click, timeout=500)
    found["elsewhere"] = fails(page.context.new_page().goto, sys.argv[2])
    print(json.dumps(found))
