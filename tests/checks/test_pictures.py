"""Runs harnesses that pad, crop or draw on their screenshots, with and without mistakes."""

import pytest

from simdesk.checks.steps import steps
from simdesk.core.computer.actions import Click, Screenshot, map_points
from simdesk.core.computer.geometry import Point, Rect, Size, project
from simdesk.core.llm.conversation import images_in
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import Detour
from simdesk.core.trace.digest import digest
from simdesk.core.trace.file import load_trace, save_trace
from simdesk.runner.episode import run_case
from tests.core.images.pictures import EDITS, Edited, cropped, letterboxed, with_caption
from tests.mutants.plain import Plain, encode_png, image_block
from tests.mutants.variants import Zooming
from tests.simulation.office import failures, office, statuses


class Edits(Plain):
    """Edits and resizes each screenshot, sends it as JPEG, and maps points back rightly."""

    model, tool, beta = Zooming.model, Zooming.tool, Zooming.beta

    def __init__(self, edit, scale=0.8):
        self.edit, self.scale = edit, scale

    def fitted(self, size):
        self.picture = self.edited(self.driver.screenshot())
        return Size(*self.picture.image.size)

    def edited(self, png):
        return self.edit(Edited.of(png)).resized(self.scale)

    def tools(self):
        return [tool | {"enable_zoom": True} for tool in super().tools()]

    def observation(self):
        self.picture = self.edited(self.capture())
        return [image_block(self.picture.encode(70), "image/jpeg")]

    def zoom(self, region):
        return self.edited(self.capture()).image.crop(region)

    def span(self):
        return self.picture.span

    def on_screen(self, action):
        def convert(point):
            return project(
                project(point, self.display.rect, self.span()), self.driver.resolution.rect, self.driver.area
            )

        return map_points(action, convert)


class ForgetsOffset(Edits):
    def span(self):
        return self.picture.span.size.rect


class ForgetsScale(Edits):
    def span(self):
        return self.picture.span._replace(width=self.display.width, height=self.display.height)


class IgnoresEdit(Edits):
    def span(self):
        return self.driver.resolution.rect


class Stale(Edits):
    """Sends the screenshot before the one that it has just taken."""

    previous = None

    def capture(self):
        newest = super().capture()
        sent, self.previous = self.previous or newest, newest
        return sent


def edit_named(name):
    # The usual close-up leaves out part of what this scenario's script needs.
    own = {"letterbox": letterboxed, "close-up": lambda picture: cropped(picture, 0.04, 0.25, 0.52, 0.58).resized(2)}
    return (EDITS | own)[name]


def for_steps(harness, count):
    step = harness.step
    harness.step = lambda: step() and harness.steps + 1 < count
    return harness


@pytest.mark.parametrize("name", ["letterbox", "close-up"])
def test_a_sound_harness_passes_and_a_stale_frame_fails(name):
    trace = run_case(office(), Edits(edit_named(name)))
    assert (trace.ending.score, failures(trace)) == (1, [])
    assert statuses(trace)["action.match"] == statuses(trace)["context.frame"] == "pass"
    assert statuses(run_case(office(), for_steps(Stale(edit_named(name)), 4)))["context.frame"] == "fail"


@pytest.mark.parametrize("mistake", [ForgetsOffset, ForgetsScale, IgnoresEdit])
@pytest.mark.parametrize("name", ["letterbox", "close-up"])
def test_a_wrong_mapping_fails(name, mistake):
    assert statuses(run_case(office(), for_steps(mistake(edit_named(name)), 3)))["action.match"] == "fail"


def test_points_are_mapped_on_a_screen_with_two_pixels_to_a_point():
    trace = run_case(office(scale=2), Edits(letterboxed, 0.5))
    assert (trace.ending.score, failures(trace)) == (1, [])
    assert steps(trace)[-1].area == Rect(0, -100, 800, 800)


def test_the_model_aims_only_at_what_the_picture_shows():
    trace = run_case(office(), Edits(lambda picture: cropped(picture, 0.5, 0, 1, 0.4)))
    assert trace.ending.score == 0 and not any(step.asks_for_input for step in steps(trace))


def test_a_loaded_trace_gives_the_same_results_in_any_order(tmp_path):
    trace = run_case(office(), Edits(letterboxed))
    save_trace(trace, tmp_path / "run.simtrace")
    loaded = load_trace(tmp_path / "run.simtrace")
    sent = [(image, each.number) for each in trace.exchanges for image in images_in(each.request.messages)]
    assert [loaded.locate(*each) for each in sent[::-1]] == [trace.locate(*each) for each in sent][::-1]
    assert (digest(loaded), statuses(loaded)) == (digest(trace), statuses(trace))


def test_a_black_screenshot_is_recognised_within_white_margins():
    class TakesOnce(Edits):
        def capture(self):
            return self.driver.screenshot()

    trace = run_case(office("black-screenshot@screenshot:3"), TakesOnce(EDITS["rulers"]))
    assert (trace.ending.score, failures(trace)) == (1, [])


def with_detour(*actions):
    case = office()
    return Case(scenario=case.scenario, faults=(Detour("detour", 2, actions=actions),))


def test_a_zoom_is_judged_through_the_padding_and_does_not_change_the_span():
    class ZoomsOnScreen(Edits):
        def zoom(self, region):
            return Edited.of(self.capture()).image.crop(region)

    case = with_detour(Screenshot(Rect(40, 300, 400, 250)))
    trace = run_case(case, Edits(letterboxed))
    assert (trace.ending.score, failures(trace)) == (1, [])
    assert {step.area for step in steps(trace)[1:]} == {Rect(0, -100, 800, 800)}
    assert statuses(run_case(case, ZoomsOnScreen(letterboxed)))["context.image"] == "fail"


def test_a_click_in_the_padding_is_not_judged():
    assert failures(run_case(with_detour(Click(Point(500, 20))), Edits(letterboxed))) == []


def test_a_close_up_after_the_whole_screen_is_not_aimed_at():
    class AddsCloseUp(Plain):
        def observation(self):
            png = self.look()
            close_up = cropped(Edited.of(png), 0, 0.2, 0.5, 0.7).resized(2).image
            return [image_block(png), image_block(encode_png(close_up))]

    trace = run_case(office(), AddsCloseUp())
    assert (trace.ending.score, failures(trace)) == (1, [])


def test_a_bar_that_leaves_the_mark_readable_is_noticed():
    trace = run_case(office(), Edits(with_caption))
    image = images_in(trace.exchanges[-1].request.messages)[-1]
    assert trace.images.identify(image).mark and steps(trace)[-1].area == Rect(0, -30, 800, 630)
