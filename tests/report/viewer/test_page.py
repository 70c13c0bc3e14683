import re
import shutil

import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

from simdesk.core.trace.events import ScreenshotEvent
from simdesk.report.viewer.page.document import write_page
from simdesk.report.viewer.requests import entry_line
from simdesk.report.viewer.view_model import ViewModel
from tests.report.viewer import traces

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser(require_programs):
    require_programs("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS)
        yield chromium.new_context(viewport={"width": 1280, "height": 600})


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a view model's page, which must raise no error, break no policy and fetch nothing."""
    page, file, trouble = browser.new_page(), tmp_path / "page.html", []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda each: trouble.append(each))
    page.on("request", lambda request: request.url.startswith((file.as_uri(), "data:")) or trouble.append(request))

    def visit(view_model, fragment=""):
        write_page(view_model, file)
        page.goto("about:blank")
        page.goto(file.as_uri() + fragment)
        return page

    yield visit
    page.close()
    assert trouble == []


def step_after(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
    return page.evaluate("document.querySelector('nav [aria-current=true] span').textContent.trim()")


def test_the_keys(visit):
    page = visit(traces.run_with_faults(), "#3")
    rounds = ["", "g", "m", "f", "ArrowDown", "/ r 1 Enter", "/ ( q Enter"]
    assert [step_after(page, keys) for keys in rounds] == ["3", "start", "4", "11", "12", "9", "9"]
    assert page.inner_text("#status") == "No step has a match."
    step_after(page, "4")
    expect(page.locator("#verdicts")).to_be_visible()
    step_after(page, "1 e ?")
    expect(page.locator("#verdicts")).to_be_hidden()
    expect(page.locator("#help")).to_be_visible()


def test_requests_are_rebuilt_from_their_changes(visit):
    view_model = traces.run_with_faults()
    page, view = visit(view_model), view_model.step_view(view_model.initial_index)
    rows = page.locator("#blocks summary").all_text_contents()
    for position, (row, entry) in enumerate(zip(rows, view.entries(), strict=True)):
        label, text, _ = entry_line(entry)
        assert (
            row.startswith(view.request.cache_status(position)) and f"{label} {text[:200]}".split() == row[6:].split()
        )
    page.click("#blocks .focus")
    expect(page.locator("#blocks p")).to_have_text("[An earlier screenshot was here.]")


def test_both_clicks_are_drawn_at_every_zoom(visit):
    page, widths = visit(traces.misplaced_click()), []
    expect(page.locator("img")).to_have_attribute("style", re.compile("shape"))
    for keys in ("", "z"):
        step_after(page, keys)
        picture, *pins = (page.locator(part).bounding_box() for part in ("img", ".pin.asked", ".pin.done"))
        for start, length in (("x", "width"), ("y", "height")):
            places = [(pin[start] + pin[length] / 2 - picture[start]) / picture[length] for pin in pins]
            assert places == pytest.approx([0.25, 0.75], abs=0.01)
        widths.append(picture["width"])
    assert widths[1] == pytest.approx(2 * widths[0], rel=0.05)


def test_markup_is_shown_as_text(visit):
    page = visit(traces.hostile_text())
    for part in ("#title", "#columns", "#tree", "#blocks", "#banner", "#verdicts"):
        assert " ".join(traces.ESCAPED) in page.text_content(part)
    assert page.locator("img").count() == 1


def test_the_policy_stops_any_other_script(browser, tmp_path):
    write_page(traces.empty_run(), file := tmp_path / "page.html")
    file.write_bytes(file.read_bytes() + b"<script>document.title = 'ran'</script>")
    with browser.new_page() as page:
        page.goto(file.as_uri())
        assert page.title().startswith("made: ")


def test_every_kind_of_trace_opens(visit):
    for view_model in (kind() for kind in traces.UNUSUAL_RUNS):
        assert step_after(visit(view_model, "#start"), "j " * (len(view_model.rows) - 1)) == "end"


def test_the_page_grows_linearly(tmp_path):
    sizes = []
    for steps in (0, 30, 300):
        write_page(traces.long_run(steps), file := tmp_path / "page.html")
        sizes.append(file.stat().st_size)
    assert sizes[2] - sizes[0] < 11 * (sizes[1] - sizes[0])
    assert file.read_text().count("data:image/") == 300


def test_a_heavy_screenshot_is_made_light(visit, tmp_path):
    trace, heavy = traces.empty_trace(), tmp_path / "heavy.bmp"
    PIL.Image.linear_gradient("L").resize((2880, 1800)).save(heavy)
    image = trace.images.add(heavy.read_bytes())
    trace.events.append(ScreenshotEvent(0, image, image.size.rect))
    expect(visit(ViewModel(trace, [])).locator("img")).to_have_js_property("naturalWidth", 1440)
    assert (tmp_path / "page.html").stat().st_size < 100_000
