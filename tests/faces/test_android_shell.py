"""Tests that the phone's shell and programs behave as Android's do where that catches a harness out."""

import io
import re
import shlex
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from simdesk.core.computer.actions import Click, Scroll
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.core.scenario.file import load_scenario
from simdesk.core.trace.events import InputEvent, Unsupported
from simdesk.runner.adb.phone import ADB_KEYBOARD, Phone
from simdesk.runner.adb.shell import run_shell
from simdesk.simulation.simulation import Simulation


class Device:
    def __init__(self, *faults):
        case = Case(scenario=load_scenario("phone-form"), faults=tuple(map(parse_fault, faults)))
        self.simulation = Simulation(case)
        self._phone = Phone(self.simulation)

    def shell(self, line):
        return run_shell(self._phone, line)

    def dump(self):
        xml = self.shell("uiautomator dump /dev/tty").stdout.rpartition(b"UI hierchary")[0]
        nodes = ElementTree.fromstring(xml).iter("node")
        return {node.get("content-desc") or node.get("text"): node.attrib for node in nodes}

    def tap(self, name):
        left, top, right, bottom = map(int, re.findall(r"\d+", self.dump()[name]["bounds"]))
        self.shell(f"input tap {(left + right) // 2} {(top + bottom) // 2}")

    @property
    def name(self):
        return next(node.value for node in self.simulation.desktop.true_nodes() if node.name == "Full name")

    @property
    def last_input(self):
        return self.simulation.trace.of(InputEvent)[-1].action


@pytest.fixture
def device():
    device = Device()
    device.tap("Full name")
    return device


@pytest.mark.parametrize(
    ("argument", "typed", "error"),
    [
        ("two words", "two", b""),
        ("two%swords", "two words", b""),
        ("'two words'", "two words", b""),
        (r"a\&b\ c", "a&b c", b""),
        ("a&b", "a", b"b: inaccessible or not found"),
        ("a;b", "a", b"b: inaccessible or not found"),
        ("$5.00", ".00", b""),
        ('"$HOME"', "/", b""),
        ("a #b", "a", b""),
        ("it's", "", b"no closing quote"),
        ("(a)", "", b"syntax error"),
        ("café", "", b"NullPointerException"),
    ],
)
def test_the_device_parses_a_text_a_second_time(device, argument, typed, error):
    output = device.shell(f"input text {argument}")
    assert (device.name, bool(output.status)) == (typed, bool(error)) and error in output.stderr


@settings(max_examples=60)
@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=20))
def test_a_quoted_word_arrives_whole_and_any_line_gets_an_answer(text):
    device = Device()
    assert device.shell(f"echo a {shlex.quote(text)}").stdout == f"a {text}\n".encode()
    assert 0 <= device.shell(f"input text {text}").status <= 255


def test_the_adb_keyboard_types_any_text_once_it_is_selected(device):
    broadcast = "am broadcast -a ADB_INPUT_TEXT --es msg 'Zoë 東京'"
    assert (device.shell(broadcast).status, device.name) == (0, "")
    device.shell(f"ime set {ADB_KEYBOARD} && {broadcast}")
    assert device.name == "Zoë 東京"
    device.shell("am broadcast -a ADB_CLEAR_TEXT; am broadcast -a ADB_INPUT_B64 --es msg w6k=")
    assert device.name == "é"


def test_a_swipe_scrolls_the_other_way_and_a_long_press_is_no_tap(device):
    assert "Save" not in device.dump()
    device.shell("input swipe 10 900 10 200")
    assert isinstance(device.last_input, Scroll) and device.last_input.down > 0 and "Save" in device.dump()
    device.shell("input swipe 10 500 10 500 100")
    assert isinstance(device.last_input, Click) and device.last_input.button == "left"
    device.shell("input swipe 10 500 10 500 1000")
    assert device.last_input.button == "right"


@pytest.mark.parametrize("key", ["KEYCODE_HOME", "3", "BACK"])
def test_home_and_back_leave_an_app_that_monkey_brings_back(device, key):
    focus = "dumpsys window | grep mCurrentFocus"
    device.shell(f"input keyevent {key}")
    assert b"launcher" in device.shell(focus).stdout and "Full name" not in device.dump()
    package = device.shell("pm list packages -3 contacts").stdout.decode().strip().removeprefix("package:")
    assert device.shell(f"monkey -p {package} 1").status == 0 and package.encode() in device.shell(focus).stdout
    assert device.shell("monkey -p com.example.absent 1").status


def test_a_dump_that_cannot_get_idle_succeeds_and_leaves_the_old_file():
    device = Device("busy-tree@2")
    device.shell("uiautomator dump; input tap 200 130; input text new")
    output = device.shell("uiautomator dump; cat /sdcard/window_dump.xml")
    assert (output.status, b"could not get idle state" in output.stderr) == (0, True)
    assert b'text="Full name"' in output.stdout and device.name == "new"


def test_a_rotation_turns_the_picture_but_not_what_wm_says():
    device = Device("rotation@screenshot:1")
    assert Image.open(io.BytesIO(device.shell("screencap -p").stdout)).size == (1080, 540)
    assert device.shell("wm size").stdout == b"Physical size: 540x1080\n"


def test_a_dump_hides_the_keyboard_which_back_closes():
    device = Device("covering-keyboard@tree:1")
    assert "Keyboard" not in device.dump() and b"mInputShown=true" in device.shell("dumpsys input_method").stdout
    device.shell("input keyevent 4")
    assert "Full name" in device.dump() and b"mInputShown=false" in device.shell("dumpsys input_method").stdout


def test_single_touch_events_make_one_gesture(device):
    device.shell("input motionevent DOWN 10 900; input motionevent MOVE 10 500; input motionevent UP 10 200")
    assert "Save" in device.dump()
    device.shell("input motionevent DOWN 10 500; sleep 1; input motionevent UP 10 500")
    assert device.last_input.button == "right"


@pytest.mark.parametrize(
    ("line", "output", "status"),
    [
        ("false || exit 3; echo after", "", 3),
        ("head -n 1 /sdcard/a; tail -1 /sdcard/a", "one\nthree\n", 0),
        ("grep -m 1 -A1 o /sdcard/a", "one\ntwo\n", 0),
        ("cat /sdcard/a | grep -c -e one -e two", "2\n", 0),
        ("grep -E 'a{99999999999999999999}' /sdcard/a", "", 2),
        ("am start -a android.intent.action.MAIN -c android.intent.category.HOME > /dev/null", "", 0),
    ],
)
def test_small_programs(device, line, output, status):
    device.shell("echo one > /sdcard/a; echo two >> /sdcard/a; echo three >> /sdcard/a")
    assert device.shell(line)[::2] == (output.encode(), status)


@pytest.mark.parametrize("line", ["sendevent /dev/input/event0 1 1 1", "cd /sdcard", "am start -d https://a.example"])
def test_a_real_program_that_is_not_simulated_is_reported(device, line):
    assert device.shell(line).status
    assert line.split()[0] in device.simulation.trace.of(Unsupported)[0].reason
