import re

import pytest

from tests.report.viewer import traces
from tests.report.viewer.pilot import drive


def step(screen):
    return re.search(r"verdicts +step (\w+)", screen)[1]


def cell(screen, pin):
    return next((row.index(pin) + 1, number) for number, row in enumerate(screen.splitlines()) if pin in row)


def test_a_small_terminal_has_room_for_everything():
    opening, request, block, verdicts, manual = drive(traces.run_with_faults(), "", "2", "enter", "escape 4", "?")
    assert all(part in opening for part in ("11 F$ press", "▀▀▀", "fail cache.prefix", "asked", "done", "told"))
    assert all(part in request for part in ("simulated", "- was", "+ now", "write  [2] user result"))
    assert "[An earlier screenshot was here.]" in block
    assert "likely cause" in verdicts
    assert "next and previous failure" in manual and "the replay diverges" in manual


def test_jumping_and_searching():
    screens = drive(traces.run_with_faults(), "g", "m", "f", "down", "/ R 1 enter", "/ q q enter")
    assert [*map(step, screens)] == ["start", "4", "11", "12", "9", "9"]
    assert "No step has a match" in screens[-1]


def test_both_clicks_are_drawn_and_zoom_follows_the_asked_one():
    enlarged, zoomed = drive(traces.misplaced_click(), "e", "z z")
    (left, top), (right, bottom) = cell(enlarged, "▀A▀"), cell(enlarged, "▀D▀")
    assert (left, right) == (20, 60) and bottom - top == 10
    assert cell(zoomed, "▀A▀")[0] == 40 and "▀D▀" not in zoomed


def test_markup_is_shown_as_text():
    reply, tree, verdicts, end = drive(traces.hostile_text(), "", "3 down enter", "escape 4", "G", size=(420, 40))
    for screen, start in [(reply, "text "), (tree, 'window "'), (verdicts, "own.check at 1 "), (end, "crashed ")]:
        assert start + " ".join(traces.ESCAPED) in screen and "\x1b" not in screen
    assert "[/nope] before" in reply


@pytest.mark.parametrize("kind", traces.UNUSUAL_RUNS)
def test_every_kind_of_trace_opens(kind):
    view_model = kind()
    screens = drive(view_model, "g", *"j" * (len(view_model.rows) - 1), size=(150, 20))
    assert [*map(step, screens)] == [row.name for row in view_model.rows]
    assert all("─ request" in screen for screen in screens)


def test_only_the_visible_image_is_read():
    class Watched(dict):
        def __getitem__(self, key):
            read.append(key)
            return super().__getitem__(key)

        get = __getitem__

    read, view_model = [], traces.long_run(2000)
    view_model.trace.images.data = Watched(view_model.trace.images.data)
    *_, last = drive(view_model, "", "2 G k")
    assert step(last) == "2000"
    assert read == [view_model.step_view(1).screenshots[0].image.key]
