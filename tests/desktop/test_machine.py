"""Whatever is done to a desktop, its pixels, its hit-testing, its tree and its snapshots agree."""

from typing import get_args

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from simdesk.core.computer import keys
from simdesk.core.computer.actions import (
    Button,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Scroll,
    Type,
)
from simdesk.core.computer.clock import Clock
from simdesk.core.computer.driver import Operate
from simdesk.core.computer.geometry import Point
from simdesk.core.images import mark
from simdesk.core.scenario.snapshot import Snapshot
from simdesk.core.scenario.spec import Effect
from simdesk.desktop.desktop import Desktop
from simdesk.desktop.device import visible_nodes
from simdesk.desktop.input import mouse
from simdesk.desktop.render.canvas import Canvas, _recent_frames
from tests.desktop.helpers import DEVICES, gallery_scenario, open_image

PICKS = st.integers(0, 999)
SHARES = st.sampled_from([0.5, 0.5, 0.01, 0.2, 0.8, 0.99])
AIMS = st.tuples(PICKS, SHARES, SHARES)
SHIFTS = st.integers(-900, 900)
MODIFIERS = st.sampled_from([(), (), ("shift",), ("ctrl",)])
CHORDS = st.sampled_from(
    [
        *("tab", "shift+tab", "enter", "space", "escape", "backspace", "delete", "up", "down", "left", "shift+right"),
        *("home", "end", "pagedown", "ctrl+left", "ctrl+a", "ctrl+c", "ctrl+x", "ctrl+v", "ctrl+s", "ctrl+l"),
        *("alt+tab", "ctrl+tab", "alt+f4", "ctrl+w"),
    ]
).map(keys.parse_chord)
TEXTS = st.sampled_from(["pw\n", "report.example\n", "wide words " * 12, "a\nb\nc\nd\ne"]) | st.text(max_size=4)
VERBS = st.sampled_from(get_args(Operate.__annotations__["verb"]))
EFFECTS = st.sampled_from(
    [
        *({"open": title} for title in ("Form", "Files", "Confirm", "Report")),
        *({"close": title} for title in ("Confirm", "Lock screen")),
        {"notify": "News"},
        {"lock": "pw"},
        {"set": {"tabs": "Pages", "value": "Back"}},
        {"set": {"tabs": "Pages", "value": "Front"}},
        {"set": {"window": "Form", "visible": False}},
        {"set": {"file": "inbox/c.txt", "value": "gamma"}},
        {"add": {"item": "Pink", "in": "Colour"}},
        {"remove": {"item": "*", "selected": True}},
    ]
)


def started(plan):
    desktop = Desktop(plan, Clock())
    desktop.run_due_events()
    return desktop


def saved(desktop):
    return msgspec.json.encode(desktop.snapshot())


class Machine(RuleBasedStateMachine):
    """Does everything to three desktops: one that is watched, one that is not, and one that is often restored."""

    def __init__(self, plan):
        super().__init__()
        self.plan = plan
        self.watched, self.unwatched, self.restored = started(plan), started(plan), started(plan)
        self.device, self.stack = self.watched.main, self.watched.main.window_manager
        self.last_compared = None

    def each(self, change):
        first, *others = (change(desktop) for desktop in (self.watched, self.unwatched, self.restored))
        assert others == [first, first]

    def act(self, *arguments):
        self.each(lambda desktop: desktop.main.act(*arguments))

    def point(self, aim):
        pick, across, down = aim
        parts = [part for _, part in visible_nodes(self.stack)] or [self.stack.area]
        part = parts[-1 - pick % len(parts)]
        return Point(part.x + int(part.width * across), part.y + int(part.height * down))

    def node(self, pick, roles=None):
        nodes = [node for node in self.device.tree().nodes if not roles or node.role in roles]
        return nodes[pick % len(nodes)] if nodes else self.device.tree().nodes[0]

    @rule(aim=AIMS)
    def click(self, aim):
        self.act(Click(self.point(aim)))

    @rule(aim=AIMS, button=st.sampled_from(get_args(Button)), count=st.integers(1, 3), holding=MODIFIERS)
    def click_otherwise(self, aim, button, count, holding):
        self.act(Click(self.point(aim), button, count, holding))

    @rule(start=AIMS, end=AIMS)
    def drag(self, start, end):
        self.act(Drag(self.point(start), self.point(end)))

    @rule(pick=PICKS, resize=st.booleans(), dx=SHIFTS, dy=SHIFTS)
    def drag_window(self, pick, resize, dx, dy):
        rect = self.node(pick, ["window"]).bounds
        x, y = (rect.right - 4, rect.bottom - 4) if resize else (rect.x + 20, rect.y + 10)
        self.act(Drag(Point(x, y), Point(x + dx, y + dy)))

    @rule(aim=AIMS, gesture=st.sampled_from([ButtonDown, Move, ButtonUp]))
    def use_the_button_by_halves(self, aim, gesture):
        self.act(gesture(self.point(aim)))

    @rule(aim=AIMS, down=st.integers(-9, 9))
    def scroll(self, aim, down):
        self.act(Scroll(self.point(aim), down=down))

    @rule(chord=CHORDS, repeat=st.integers(1, 4))
    def press(self, chord, repeat):
        self.act(Press(chord, repeat))

    @rule(gesture=st.sampled_from([KeyDown, KeyUp]), held=MODIFIERS)
    def hold(self, gesture, held):
        self.act(gesture(held))

    @rule(text=TEXTS)
    def type(self, text):
        self.act(Type(text))

    @rule(pick=PICKS, text=TEXTS)
    def fill(self, pick, text):
        self.act(Operate(self.node(pick, ["textbox", "password", "textarea"]).id, "focus"))
        self.act(Type(text))

    @rule(pick=PICKS, verb=VERBS, value=st.sampled_from(["", "down", "up", "Back", "Blue", "55", "e"]))
    def operate(self, pick, verb, value):
        self.act(Operate(self.node(pick).id, verb, value))

    @rule(pick=PICKS)
    def open_a_list(self, pick):
        self.act(Operate(self.node(pick, ["menu", "dropdown"]).id, "press"))

    @rule(pick=PICKS, count=st.integers(1, 2), then=st.builds(Type, TEXTS) | st.builds(Press, CHORDS))
    def work_in_the_background(self, pick, count, then):
        node = self.node(pick)
        window = next(window for window, spot in self.stack.regions() if spot.node.id == node.id)
        self.act(Click(Point(node.center.x - window.rect.x, node.center.y - window.rect.y), count=count), node.id, True)
        self.act(then, node.id, True)

    @rule(seconds=st.sampled_from([0.1, 1, 10]))
    def wait(self, seconds):
        self.each(lambda desktop: desktop.wait(seconds))

    @rule(effect=EFFECTS)
    def inject(self, effect):
        self.each(lambda desktop: (desktop.apply_effects([msgspec.convert(effect, Effect)]), desktop.run_due_events()))

    @rule(afresh=st.booleans())
    def restore(self, afresh):
        state = msgspec.json.decode(saved(self.restored), type=Snapshot)
        if afresh:
            self.restored = started(self.plan)
        self.restored.restore(state)

    @invariant()
    def what_is_in_sight_is_what_is_hit(self):
        for node, part in visible_nodes(self.stack):
            for point in (part.center, Point(part.x, part.y), Point(part.right - 1, part.bottom - 1)):
                assert node.id in [spot.node.id for spot in mouse.regions_at(self.device.input_state, point)[1]]

    @invariant()
    def the_tree_is_sound(self):
        nodes = self.device.tree().nodes
        seen = {None}
        for node in nodes:
            assert node.parent in seen and node.id not in seen
            seen.add(node.id)
        assert sum(node.focused for node in nodes) <= 1
        assert not (self.stack.active_window and self.stack.blocking_dialog(self.stack.active_window))
        assert not any(spot.hidden and spot.node.focused for _, spot in self.stack.regions())

    @invariant()
    def the_pixels_are_those_of_a_full_redraw_and_of_the_window_that_is_hit(self):
        png, sprites = self.device.screenshot(), self.restored.main.window_manager.sprites()
        if (png, sprites) == self.last_compared:
            return  # Many steps change nothing on the screen, and the comparison is slow.
        self.last_compared = png, sprites
        area = self.stack.area
        frame, fresh = open_image(png), Canvas(area, self.plan.scale)
        _recent_frames.clear()
        # Episodes share frames, so not even the bytes may depend on what was drawn before.
        assert png == fresh.render(sprites)

        top_first = [(layer, sprite) for layer in self.stack.layers() for sprite in layer.drawing.sprites][::-1]
        for y in range(area.y, area.bottom, 47):
            in_row = [
                (layer, sprite)
                for layer, sprite in top_first
                if sprite.visible_area.y <= y < sprite.visible_area.bottom
            ]
            for x in range(area.x, area.right, 61):
                point, pixel = Point(x, y), fresh.pixel_box(area._replace(x=x, y=y))[:2]
                painter, sprite = next(
                    (found for found in in_row if found[1].visible_area.contains(point)), (None, None)
                )
                assert painter is self.stack.window_at(point)
                if sprite and not sprite.shape and not mark.area(fresh.size).contains(Point(*pixel)):
                    assert frame.getpixel(pixel) == sprite.color

    @invariant()
    def restoring_changes_nothing(self):
        assert saved(self.restored) == saved(self.watched)
        assert self.restored.main.tree() == self.device.tree()

    def teardown(self):
        assert saved(self.unwatched) == saved(self.watched)


@pytest.mark.parametrize("device", DEVICES)
def test_the_invariants_hold_under_generated_input(device):
    budget = settings(max_examples=10, stateful_step_count=16)
    run_state_machine_as_test(lambda: Machine(gallery_scenario(device)), settings=budget)
