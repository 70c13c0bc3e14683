import io
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from simdesk.core.computer.actions import Type
from simdesk.core.computer.clock import Clock
from simdesk.core.images import mark
from simdesk.core.scenario.file import bundled, load_scenario
from simdesk.desktop.desktop import Desktop
from simdesk.desktop.render import canvas
from tests.desktop.helpers import DEVICES, gallery_scenario, open_image


def degraded(image):
    file = io.BytesIO()
    image.convert("RGB").resize((640, round(image.height * 640 / image.width))).save(file, "JPEG", quality=60)
    return Image.open(file)


def assert_legible(device):
    frame = open_image(device.screenshot())
    assert mark.read(degraded(frame)) == device.view().mark


@pytest.mark.parametrize("name", bundled())
def test_a_first_frame_is_recognised_after_shrinking_and_jpeg(name):
    for device in Desktop(load_scenario(name), Clock()).devices.values():
        assert_legible(device)


@settings(max_examples=25)
@given(st.sampled_from(list(DEVICES)), st.text(min_size=1, max_size=8))
def test_any_frame_is_recognised_after_shrinking_and_jpeg(kind, text):
    device = Desktop(gallery_scenario(kind), Clock()).main
    device.act(Type(f"\t{text}"))
    assert_legible(device)


@pytest.mark.parametrize(
    "image",
    [
        Image.new("RGB", (1280, 800), "white"),
        Image.new("RGB", (1280, 800), (32, 32, 32)),
        Image.linear_gradient("L"),
        Image.effect_mandelbrot((640, 400), (-2, -1, -0.7, 0.2), 50),
        *(Image.frombytes("L", (160, 100), random.Random(seed).randbytes(16000)) for seed in range(4)),
    ],
)
def test_an_ordinary_picture_has_no_mark(image):
    assert mark.read(degraded(image)) is None


def test_equal_screens_carry_equal_marks_and_others_do_not(desk):
    marks = []
    for key in ("tab", "a", "backspace"):
        desk.key(key)
        marks.append(mark.read(open_image(desk.screenshot())))
    assert marks[0] == marks[2] != marks[1]


def test_a_frame_that_another_desktop_has_drawn_is_reused_and_changes_no_later_frame(monkeypatch):
    def frames(texts):
        device = Desktop(gallery_scenario("plain"), Clock()).main
        return [(device.act(Type(text)), device.screenshot(), device.canvas.identity) for text in texts]

    canvas._recent_frames.clear()
    expected = frames("\tabc")
    canvas._recent_frames.clear()
    frames("\ta")
    painted, repaint = [], canvas.Canvas._repaint
    monkeypatch.setattr(canvas.Canvas, "_repaint", lambda *arguments: painted.append(1) or repaint(*arguments))
    assert frames("\tabc") == expected
    assert len(painted) == 2


COUNT_FRAMES = """
import sys
if sys.argv[1] == "without":
    sys.modules["noto_cjk_sans_jp_regular"] = None
import simdesk
desk = simdesk.open_desktop("busy-desktop")
print(len({desk.set("textbox", "Note", value=glyph) or desk.screenshot() for glyph in "日本語あア한"}))
"""


@pytest.mark.parametrize("extra", ["with", "without"])
def test_cjk_glyphs_differ(extra):
    if extra == "with":
        pytest.importorskip("noto_cjk_sans_jp_regular")
    # In a process of its own, since fonts and glyphs are cached.
    assert subprocess.check_output([sys.executable, "-X", "utf8", "-c", COUNT_FRAMES, extra], text=True) == "6\n"
