"""Locates edited screenshots among the captures of a simulation."""

import pytest
from PIL import Image

from simdesk.core.computer.actions import Move, Press, Type
from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.images import matching
from simdesk.core.images.locator import PictureLocator
from simdesk.core.images.span import WHOLE
from simdesk.core.trace.events import ScreenshotEvent
from tests.core.images.pictures import EDITS, Edited, cropped, with_boxes, with_cursor, without_panel
from tests.simulation.office import click, node, office_simulation

SCREEN = Rect(0, 0, 800, 600)


class Typing:
    """A simulation that has captured a text box with "item 3", and then with "item 8"."""

    def __init__(self):
        self.simulation = simulation = office_simulation()
        click(simulation, textbox="Note")
        simulation.computer.act(Type("item 3"))
        self.old = Edited.of(simulation.computer.screenshot())
        simulation.computer.act(Press(("backspace",)))
        simulation.computer.act(Type("8"))
        self.new = Edited.of(simulation.computer.screenshot())
        self.locator = PictureLocator(simulation.trace.images)
        self.marks = []
        self.add_captures()

    def add_captures(self):
        for event in self.simulation.trace.of(ScreenshotEvent)[len(self.marks) :]:
            self.locator.add_capture(event.image)
            self.marks.append(self.simulation.trace.frame_id(event.image))

    def send(self, picture, quality=60):
        """Locates the picture as that of a new request."""
        image = self.simulation.trace.images.add(picture.encode(quality))
        placement = self.locator.locate(image)
        self.locator.add_request(len(self.simulation.trace.images.data), [image], reply_zooms=False)
        return placement


def error(placement, picture):
    """Returns how many pixels the worst edge of the span is off."""
    return max(
        abs(at * side - edge) for at, side, edge in zip(placement.span, SCREEN.size * 2, picture.edges, strict=True)
    )


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_frame_is_told_from_one_that_differs_by_a_character(name):
    typing = Typing()
    for frame, frame_mark in zip((typing.old, typing.new), typing.marks, strict=True):
        picture = EDITS[name](frame).resized(0.8)
        placement = typing.send(picture)
        assert placement.frame_id == frame_mark and error(placement, picture) <= 1


def test_boxes_on_the_borders_of_the_widgets_do_not_shift_the_span():
    typing = Typing()
    boxes = [each.bounds for each in typing.simulation.desktop.true_nodes()]
    picture = without_panel(with_boxes(typing.new, boxes)).resized(0.8)
    assert error(typing.send(picture), picture) <= 1


def test_a_stretched_crop_is_located():
    typing = Typing()
    picture = EDITS["window"](typing.new).resized(1.3, 0.8)
    assert error(typing.send(picture), picture) <= 1


def test_the_last_span_is_used_again_without_a_search(monkeypatch):
    typing = Typing()
    first = typing.send(without_panel(typing.old))
    monkeypatch.setattr(matching, "align", None)
    assert typing.send(without_panel(typing.new), quality=61).span == first.span


def test_a_crop_that_moves_is_searched_for_again():
    typing = Typing()
    for y in (150, 158):
        picture = typing.new.reframed(30, y, 400, 200)
        assert typing.send(picture).span.within(SCREEN) == picture.span


def test_the_newest_frame_is_preferred_if_the_difference_is_cut_off_or_covered():
    typing = Typing()
    assert typing.send(cropped(typing.old, 0.5, 0, 1, 0.3)).frame_id == typing.marks[1]
    box = node(typing.simulation, textbox="Note").bounds
    for x in range(box.x + 25, box.x + 55, 3):
        assert typing.send(with_cursor(without_panel(typing.new), x, box.y + 4)).frame_id == typing.marks[1]


def test_a_frame_from_long_ago_is_found():
    typing = Typing()
    for letter in "abcdefghij":
        typing.simulation.computer.act(Type(letter))
        typing.simulation.computer.screenshot()
    typing.add_captures()
    assert typing.send(without_panel(typing.old)).frame_id == typing.marks[0]


def test_a_picture_that_shows_no_capture_or_too_little_is_not_recognised():
    simulation = office_simulation()
    frame = Edited.of(simulation.computer.screenshot())
    fractal = Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 50)
    window_edge = frame.reframed(100, 300, 200, 100).image
    for image in (fractal, window_edge, Image.new("RGB", (800, 600), "grey"), Image.new("RGB", (3, 2), "red")):
        assert simulation.shown_frame(simulation.trace.images.add(Edited(image, ()).encode())) is None
    assert simulation.shown_frame(simulation.trace.images.add(b"not an image")) is None


def test_a_capture_is_not_decoded_and_a_resized_one_is_compared_only_once(monkeypatch):
    typing = Typing()
    assert typing.send(typing.old.resized(0.7)) == (typing.marks[0], WHOLE)
    monkeypatch.setattr(matching, "match_marked", None)
    assert typing.send(typing.new.resized(0.7)) == typing.send(typing.new, quality=None) == (typing.marks[1], WHOLE)


def test_a_view_has_the_pointer_in_pixels_at_the_latest_capture():
    simulation = office_simulation(scale=2)
    for point in (Point(700, 400), Point(710, 420)):
        simulation.computer.act(Move(point))
        shown = simulation.shown_frame(simulation.trace.images.add(simulation.computer.screenshot()))
        assert (shown.view.pointer, shown.span) == ((2 * point.x, 2 * point.y), Rect(0, 0, 1600, 1200))
