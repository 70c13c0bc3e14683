"""Runs the stand-in, the real adb client and adbutils against the phone."""

import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.core.scenario.file import load_scenario
from simdesk.runner.command import CommandHarness
from simdesk.simulation.simulation import Simulation

SCRIPT = r"""
$0 devices; $0 get-state
$0 -s emulator-5554 shell input tap 200 130
$0 shell input text "'Ines Okafor'"
$0 shell input text "it's"; echo "status $?"
$0 exec-out screencap -p > direct.png
$0 shell screencap -p /sdcard/s.png && $0 pull /sdcard/s.png pulled.png > /dev/null
$0 push pulled.png /sdcard/pushed.png > /dev/null && $0 exec-out cat /sdcard/pushed.png > pushed.png
$0 pull /sdcard/absent.png > /dev/null 2>&1; echo "status $?"
$0 shell "dumpsys window | grep -E mCurrentFocus"
"""
WITH_ADBUTILS = """
import adbutils
device = adbutils.adb.device()
device.click(200, 130)
device.send_keys("Ines Okafor")
device.sync.push(b"bytes", "/sdcard/a.txt")
print(device.serial, tuple(device.window_size()), device.screenshot().size, device.app_current().package)
print(device.sync.read_bytes("/sdcard/a.txt"), device.shell2("cat /sdcard/absent.txt").returncode)
print('text="Ines Okafor"' in device.dump_hierarchy())
"""


def run(argv, *faults):
    simulation = Simulation(Case(scenario=load_scenario("phone-form"), faults=tuple(map(parse_fault, faults))))
    output = CommandHarness(argv)(simulation).output
    return output, next(node.value for node in simulation.desktop.true_nodes() if node.name == "Full name")


@pytest.fixture
def real_adb(require_programs, tmp_path, monkeypatch):
    require_programs("adb")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return shutil.which("adb")


def test_the_stand_in_and_the_real_client_agree(real_adb):
    results = []
    for program in ("adb", real_adb):
        output, name = run(["sh", "-c", SCRIPT, program])
        pictures = {Path(f"{each}.png").read_bytes() for each in ("direct", "pulled", "pushed")}
        results.append((output, name, pictures))
    assert results[0] == results[1]
    assert (name, len(pictures), Image.open("direct.png").size) == ("Ines Okafor", 1, (540, 1080))
    assert "emulator-5554\tdevice" in output and output.count("status 1") == 2 and "no closing quote" in output


@pytest.mark.parametrize(
    ("fault", "message", "state"),
    [("device-offline@1", "device offline", "device"), ("unauthorised-device@1", "unauthorized", "unauthorized")],
)
def test_both_clients_report_a_device_that_cannot_be_reached(real_adb, fault, message, state):
    for program in ("adb", real_adb):
        output, _ = run(["sh", "-c", '$0 shell input tap 1 1; echo "status $?"; $0 devices', program], fault)
        assert message in output and "status 1" in output and f"emulator-5554\t{state}" in output


def test_adbutils_drives_the_phone():
    output, name = run([sys.executable, "-c", WITH_ADBUTILS])
    expected = ["emulator-5554 (540, 1080) (540, 1080) com.example.contacts", "b'bytes' 1", "True"]
    assert (output.splitlines(), name) == (expected, "Ines Okafor")
