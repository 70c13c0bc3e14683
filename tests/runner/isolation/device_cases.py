"""Tests that a harness reaches no real display, session socket or phone.

An Xvfb and mock servers take the place of the real ones. `test_network.py` runs this module inside its namespaces.
"""

import os
import shutil
import socket
import subprocess
import sys
import textwrap

import pytest

from simdesk.core.computer.actions import Click
from simdesk.core.computer.geometry import Point, Size
from simdesk.core.trace.events import InputEvent
from simdesk.desktop.x11.xvfb import xvfb
from tests.runner.isolation.mocks import listening, python, require_namespaces, run, unsupported_reasons


@pytest.fixture(scope="module", autouse=True)
def in_namespaces():
    require_namespaces()


@pytest.fixture(scope="module")
def display(require_programs, tmp_path_factory):
    require_programs("Xvfb", "xdotool")
    authority = tmp_path_factory.mktemp("x") / "authority"
    authority.write_bytes(bytes(10))
    with xvfb(Size(640, 480)) as number:
        yield {"DISPLAY": f":{number}", "XAUTHORITY": str(authority)}


@pytest.fixture
def pointer(display):
    """Moves the real pointer to 5,5, and returns a function that reads its position."""

    def xdotool(*argv):
        return subprocess.check_output(["xdotool", *argv], env=os.environ | display, text=True)

    xdotool("mousemove", "5", "5")
    return lambda: xdotool("getmouselocation").split()[:2]


UNMOVED = ["x:5", "y:5"]
USERS_TESTS = """
    import os, shutil, subprocess
    import mss, pyautogui, pytest, Xlib.display, Xlib.error
    from mss import MSS
    from pyautogui import moveTo, position, screenshot
    from pyperclip import copy
    from Xlib import X
    from Xlib.ext.xtest import fake_input
    from simdesk.core.trace.events import Unsupported

    ACTIONS = {"move": pyautogui.moveTo, "click": pyautogui.click}
    ENVIRONMENT, XDOTOOL = dict(os.environ), shutil.which("xdotool")
    SCREEN, DISPLAY = MSS(), Xlib.display.Display()
    MOVES = {
        "name": moveTo,
        "table": ACTIONS["click"],
        "environment": lambda x, y: subprocess.run(f"xdotool mousemove {x} {y}", shell=True, env=ENVIRONMENT),
        "own environment": lambda x, y: subprocess.run(
            ["xdotool", "mousemove", str(x), str(y)], env={"DISPLAY": ENVIRONMENT["DISPLAY"]}
        ),
        "full path": lambda x, y: subprocess.run([XDOTOOL, "mousemove", str(x), str(y)], env=ENVIRONMENT),
    }

    def blocked(sim):
        return ["the real X display" in event.reason for event in sim.trace.of(Unsupported)] == [True]

    @pytest.mark.parametrize("way", MOVES)
    def test_moves(simdesk, way):
        sim = simdesk.start()
        MOVES[way](30, 40)
        assert sim.driver.pointer == (30, 40) and not sim.trace.of(Unsupported)

    def test_observations(simdesk):
        sim = simdesk.start()
        sizes = [screen.grab(screen.monitors[1]).size for screen in (SCREEN, MSS(), mss.mss())]
        assert {*sizes, screenshot().size} == {(sim.width, sim.height)}
        copy("text")
        assert subprocess.check_output(["xsel", "-bo"]) == b"text" and not sim.trace.of(Unsupported)

    def test_the_real_functions_are_back_afterwards():
        assert tuple(position()) == (5, 5) and SCREEN.monitors[1]["width"] == MSS().monitors[1]["width"] == 640

    def test_an_open_display(simdesk):
        sim = simdesk.start()
        # python3-xlib 0.15 fails in its own error handler.
        with pytest.raises((Xlib.error.ConnectionClosedError, TypeError)):
            fake_input(DISPLAY, X.MotionNotify, x=30, y=40)
            DISPLAY.sync()
        assert blocked(sim)

    def test_a_new_display(simdesk):
        sim = simdesk.start()
        with pytest.raises(Xlib.error.DisplayConnectionError):
            Xlib.display.Display(ENVIRONMENT["DISPLAY"])
        assert blocked(sim)

    def test_the_real_program_through_a_shell(simdesk):
        sim = simdesk.start()
        assert os.system(f"DISPLAY={ENVIRONMENT['DISPLAY']} {XDOTOOL} mousemove 30 40") and blocked(sim)
"""


def test_the_fixture_leaves_the_real_pointer_alone(display, pointer, tmp_path):
    (tmp_path / "test_users.py").write_text(textwrap.dedent(USERS_TESTS))
    argv = [sys.executable, "-m", "pytest", "-q", "--tb=short"]
    result = subprocess.run(argv, cwd=tmp_path, env=os.environ | display, capture_output=True, text=True)
    assert (result.returncode, pointer()) == (0, UNMOVED), result.stdout + result.stderr


@pytest.mark.parametrize("x11", [False, True])
def test_a_command_cannot_name_the_real_display(display, pointer, x11):
    trace = run(["env", f"DISPLAY={display['DISPLAY']}", shutil.which("xdotool"), "mousemove", 30, 40], x11=x11)
    (reason,) = unsupported_reasons(trace)
    assert pointer() == UNMOVED and f"the real X display {display['DISPLAY']}; " in reason


def test_a_display_that_the_harness_starts_is_its_own(display):
    script = (
        f"Xvfb -displayfd 1 -nolisten unix | (read n; DISPLAY=:$n {shutil.which('xdotool')} getmouselocation; kill 0)"
    )
    trace = run(["sh", "-c", script])
    assert "screen:0" in trace.ending.output and unsupported_reasons(trace) == []


def send_to(address):
    """Returns a command that sends to the address.

    It skips simdesk's sitecustomize, so that only the kernel's filter can block it.
    """
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    source = f"from socket import *; s = socket({family}); s.connect({address!r}); s.send(b'x'); print(s.recv(99))"
    return [sys.executable, "-I", "-c", source]


@pytest.mark.parametrize(
    ("variable", "value", "name"),
    [
        ("UNRELATED", "", "wayland-0"),
        ("WAYLAND_DISPLAY", "{}", "compositor"),
        ("DBUS_SESSION_BUS_ADDRESS", "unix:path={},guid=0", "bus"),
        ("ADB_SERVER_SOCKET", "localfilesystem:{}", "phone"),
    ],
)
def test_the_sockets_of_the_users_session_are_blocked(variable, value, name, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, value.format(path := str(tmp_path / name)))
    with listening(path) as server:
        trace = run(send_to(path))
    assert server.received == [] and path in unsupported_reasons(trace)[0]


def test_other_unix_sockets_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with listening("database"):
        assert "hello" in run(send_to("database")).ending.output


@pytest.fixture
def adb_server(monkeypatch):
    with listening(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(server.server_address[1]))
        yield server
    assert server.received == []


@pytest.mark.parametrize("x11", [False, True])
def test_adb_is_a_stand_in_that_reaches_only_the_simulation(display, adb_server, tmp_path, monkeypatch, x11):
    (tmp_path / "adb").write_text("#!/bin/sh\necho the real adb\n")
    (tmp_path / "adb").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    trace = run(["adb", "shell", "input", "tap", 1, 2], x11=x11)
    assert (trace.ending.output, [event.action for event in trace.of(InputEvent)]) == ("", [Click(Point(1, 2))])


def test_a_client_cannot_reach_the_adb_server(adb_server, simdesk):
    assert "adb at 127.0.0.1" in unsupported_reasons(run(send_to(adb_server.server_address)))[0]
    sim = simdesk.start()
    with pytest.raises(ConnectionRefusedError, match="use adb from PATH"):
        socket.create_connection(adb_server.server_address)
    assert len(unsupported_reasons(sim.trace)) == 1


def test_a_server_that_the_harness_starts_works():
    source = "import socket as s; server = s.create_server(('127.0.0.1', 0)); s.create_connection(server.getsockname())"
    trace = run(python(source))
    assert trace.ending.kind == "finished" and unsupported_reasons(trace) == []


@pytest.mark.parametrize("entry", ["*.example", "host.example:http", "10.0.0.0/8"])
def test_a_malformed_allowed_host_is_named(cli, monkeypatch, entry):
    monkeypatch.setenv("SIMDESK_ALLOW_HOSTS", entry)
    outcome = cli("run", "covered-button", "--", "true")
    assert outcome.status == 2 and f"SIMDESK_ALLOW_HOSTS: {entry!r} is not a host" in outcome.err
