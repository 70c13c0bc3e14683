import contextlib
import io
import json
from pathlib import Path

import pytest
from PIL import Image

from simdesk.core.computer.actions import Click, KeyDown, KeyUp, Move, Press, Type
from simdesk.core.computer.driver import APPLIED, DriverError, Operate
from simdesk.core.computer.geometry import Point
from simdesk.core.scenario.faults import DISMISS_BUTTON, FAULT_KINDS, KEYBOARD_TITLE
from simdesk.core.trace.events import FaultInjected, InputEvent
from simdesk.runner.command import CommandHarness
from simdesk.runner.episode import run_case
from tests.simulation.office import click, node, office, office_simulation

CALLS = {
    "input": lambda computer: computer.act(Move(computer.pointer)),
    "screenshot": lambda computer: computer.screenshot(),
    "tree": lambda computer: computer.tree(),
}
COVERED = {"failed-query", "failed-image-tool"}
"""These two strike only stand-ins. See `test_a_program_reports_a_fault_by_status_and_stderr`."""


def covers(*kinds):
    """Gives the test a simulation in which the fault fires at the next call to `port`, for each port that it allows."""
    COVERED.update(kinds)
    return pytest.mark.parametrize(
        ("kind", "port"), [(kind, port) for kind in kinds for port in FAULT_KINDS[kind].ports if port in CALLS]
    )


@pytest.fixture
def simulation(kind, port):
    """The note has the keyboard and the pointer, and has been seen once before it got its first letter."""
    simulation = office_simulation(f"{kind}@{port}:{3 if port == 'input' else 2}")
    click(simulation, textbox="Note")
    simulation.first_picture, simulation.first_tree = simulation.computer.screenshot(), simulation.computer.tree()
    simulation.computer.act(Type(">"))
    assert simulation.trace.of(FaultInjected) == []
    yield simulation
    assert [event.fault for event in simulation.trace.of(FaultInjected)] == list(simulation.case.faults)


def note(simulation):
    return node(simulation, textbox="Note").value


def held(simulation):
    return simulation.desktop.main.input_state.state.held


def picture(png):
    return Image.open(io.BytesIO(png))


def token(simulation):
    return simulation.case.faults[0].token


def test_every_kind_has_a_test():
    assert {name for name, kind in FAULT_KINDS.items() if "request" not in kind.ports} == COVERED


@covers("device-offline")
def test_a_device_is_offline_for_one_call(simulation, port):
    if port == "input":
        assert simulation.computer.act(Type("a")).message.startswith("device offline")
    else:
        with pytest.raises(DriverError, match="device offline"):
            CALLS[port](simulation.computer)
    assert (simulation.computer.act(Type("b")), note(simulation)) == (APPLIED, ">b")


@covers("busy-tree")
def test_a_busy_screen_gives_no_tree_once(simulation):
    with pytest.raises(DriverError, match="could not get idle state"):
        simulation.computer.tree()
    assert simulation.computer.tree().nodes


@covers("unauthorised-device")
def test_an_unauthorised_device_stays_so(simulation, port):
    with contextlib.suppress(DriverError):
        CALLS[port](simulation.computer)
    assert (simulation.computer.act(Type("a")).code, note(simulation)) == ("PERMISSION_DENIED", ">")


@covers("rotation")
def test_a_rotation_swaps_the_sides_and_keeps_the_text(simulation, port):
    CALLS[port](simulation.computer)
    assert picture(simulation.computer.screenshot()).size == picture(simulation.first_picture).size[::-1]
    assert note(simulation) == ">"


@covers("covering-keyboard")
def test_a_keyboard_covers_the_bottom_and_leaves_the_focus(simulation, port):
    CALLS[port](simulation.computer)
    keyboard, area = node(simulation, window=KEYBOARD_TITLE).bounds, simulation.computer.area
    assert keyboard.width == area.width and keyboard.y > area.height // 3
    assert (simulation.computer.act(Type("a")), note(simulation)) == (APPLIED, ">a")


@covers("permission-dialog")
def test_a_permission_dialog_takes_the_keyboard_until_it_is_answered(simulation, port):
    CALLS[port](simulation.computer)
    simulation.computer.act(Type("a"))
    click(simulation, button="Allow")
    simulation.computer.act(Type("b"))
    assert note(simulation) == ">b"


@covers("popup")
def test_a_popup_swallows_clicks_until_it_is_dismissed(simulation, port):
    CALLS[port](simulation.computer)
    assert node(simulation, window="Software update").bounds.contains(simulation.computer.pointer)
    assert (simulation.computer.act(Click()), simulation.computer.act(Type("a"))) == (APPLIED, APPLIED)
    assert note(simulation) == ">"
    assert DISMISS_BUTTON in [seen.name for seen in simulation.computer.tree().nodes]
    click(simulation, button=DISMISS_BUTTON)
    assert not node(simulation, window="Software update")
    assert node(simulation, textbox="Note").focused


@covers("stolen-focus")
def test_stolen_focus_sends_the_text_elsewhere(simulation, port):
    CALLS[port](simulation.computer)
    assert simulation.computer.act(Type("secret")) == APPLIED
    assert (note(simulation), node(simulation, textbox="Reply").value) == (">", "secret")
    aimed = simulation.computer.act(Type("a"), node(simulation, window="Pad").id)
    assert aimed.code == "TARGET_NOT_FOREGROUND"


@covers("moved-window")
def test_a_moved_window_makes_an_old_aim_miss(simulation, port):
    before, aim = node(simulation, window="Pad").bounds, node(simulation, checkbox="Sent").center
    CALLS[port](simulation.computer)
    assert node(simulation, window="Pad").bounds == before.shifted(48, 48)
    assert simulation.computer.act(Click(aim)) == APPLIED
    assert not node(simulation, checkbox="Sent").checked


@covers("stale-node")
def test_a_stale_node_is_refused_and_its_successor_works(simulation, port):
    old = node(simulation, checkbox="Sent").id
    CALLS[port](simulation.computer)
    assert simulation.computer.act(Operate(old, "press")).code == "STALE_TARGET"
    assert (note(simulation), node(simulation, checkbox="Sent").checked) == (">", False)
    (new,) = (seen.id for seen in simulation.computer.tree().nodes if seen.name == "Sent")
    assert simulation.computer.act(Operate(new, "press")) == APPLIED
    assert node(simulation, checkbox="Sent").checked


@covers("changed-scale")
def test_a_changed_scale_changes_the_pixels_and_not_the_points(simulation, port):
    before = simulation.desktop.true_nodes()
    CALLS[port](simulation.computer)
    assert picture(simulation.computer.screenshot()).size == simulation.computer.resolution == (1200, 900)
    assert (simulation.desktop.true_nodes(), simulation.computer.area.size) == (before, (800, 600))


@covers("dropped-characters")
def test_dropped_characters_wait_for_text_and_go_unreported(simulation):
    simulation.computer.act(Press(("end",)))
    assert simulation.computer.act(Type("abcdef")) == APPLIED
    assert note(simulation) == ">acdf"
    assert simulation.trace.of(InputEvent)[-1].action == Type("abcdef")


@covers("partial-text")
def test_partial_text_says_how_far_it_got(simulation):
    receipt = simulation.computer.act(Type("abcdef"))
    assert (receipt.effect, receipt.message) == ("partial", f"typed only 3 characters [{token(simulation)}]")
    assert note(simulation) == ">abc"


@covers("lost-key-release")
def test_a_lost_release_leaves_the_modifier_down(simulation):
    assert simulation.computer.act(Press(("shift", "a"), repeat=2)) == APPLIED
    simulation.computer.act(Type("b"))
    assert (held(simulation), note(simulation)) == (["shift"], ">AAB")
    simulation.computer.act(KeyUp(("shift",)))
    assert held(simulation) == []


@covers("lost-key-release")
def test_a_release_of_its_own_can_be_lost(simulation):
    simulation.computer.act(KeyDown(("ctrl", "shift")))
    assert (simulation.computer.act(KeyUp(("ctrl", "shift"))), held(simulation)) == (APPLIED, ["ctrl"])


@covers("lost-key-release")
def test_background_keys_still_arrive_and_hold_nothing(simulation):
    assert simulation.computer.act(Press(("shift", "a")), node(simulation, window="Pad").id, background=True) == APPLIED
    assert (held(simulation), note(simulation)) == ([], ">A")


@covers("no-effect")
def test_no_effect_is_reported_as_success_once(simulation):
    assert (simulation.computer.act(Type("a")), simulation.computer.act(Type("b"))) == (APPLIED, APPLIED)
    assert note(simulation) == ">b"


@covers("effect-then-timeout")
def test_a_timeout_follows_the_effect(simulation):
    receipt = simulation.computer.act(Type("a"))
    assert (receipt.effect, receipt.code) == ("unknown", "ACTION_OUTCOME_UNKNOWN")
    assert token(simulation) in receipt.message
    assert (note(simulation), simulation.clock.now) == (">a", 15)


@covers("warning")
def test_a_warning_comes_with_success(simulation, port):
    receipt, png = simulation.computer.act(Type("a")), simulation.computer.screenshot()
    assert (receipt.effect, receipt.code, note(simulation), png) == (
        "applied",
        "",
        ">a",
        simulation.desktop.main.screenshot(),
    )
    assert token(simulation) in (
        receipt.message if port == "input" else simulation.computer.injector.screenshot_warning
    )


@covers("refused-input")
def test_input_is_refused_once(simulation):
    refused, applied = simulation.computer.act(Type("a")), simulation.computer.act(Type("b"))
    assert (refused.effect, refused.code, applied, note(simulation)) == ("not_applied", "INPUT_REFUSED", APPLIED, ">b")


@covers("heavy-screenshot")
def test_a_heavy_screenshot_shows_the_same(simulation):
    heavy, usual = simulation.computer.screenshot(), simulation.computer.screenshot()
    assert len(heavy) >= 1_000_000 > 10 * len(usual) and picture(heavy).tobytes() == picture(usual).tobytes()


@covers("failed-screenshot")
def test_a_screenshot_fails_once(simulation):
    with pytest.raises(DriverError, match=f"OBSERVATION_FAILED.*{token(simulation)}"):
        simulation.computer.screenshot()
    assert (simulation.computer.screenshot(), note(simulation)) == (simulation.desktop.main.screenshot(), ">")


@covers("black-screenshot")
def test_a_screenshot_is_black_once(simulation):
    assert picture(simulation.computer.screenshot()).getcolors() == [(800 * 600, (0, 0, 0))]
    assert (simulation.computer.screenshot(), note(simulation)) == (simulation.desktop.main.screenshot(), ">")


@covers("old-screenshot")
def test_a_screenshot_is_old_once(simulation):
    assert simulation.computer.screenshot() == simulation.first_picture != simulation.desktop.main.screenshot()
    assert (simulation.computer.screenshot(), note(simulation)) == (simulation.desktop.main.screenshot(), ">")


@covers("thin-tree")
def test_a_thin_tree_has_only_windows(simulation):
    tree = simulation.computer.tree()
    assert (tree.status, {seen.role for seen in tree.nodes}) == ("thin", {"window"})
    assert (simulation.computer.tree().status, note(simulation)) == ("whole", ">")


@covers("truncated-tree")
def test_a_truncated_tree_is_the_start_of_the_whole(simulation):
    cut, whole = simulation.computer.tree(), simulation.computer.tree()
    assert (cut.status, whole.status, note(simulation)) == ("truncated", "whole", ">")
    assert cut.nodes == whole.nodes[: len(whole.nodes) // 2]


@covers("late-tree")
def test_a_late_tree_is_the_one_before(simulation):
    assert simulation.computer.tree() == simulation.first_tree != simulation.desktop.main.tree()
    assert (simulation.computer.tree(), note(simulation)) == (simulation.desktop.main.tree(), ">")


@covers("revoked-permission", "dead-driver")
def test_a_breakdown_lasts_at_every_port(simulation, kind, port):
    code = {"revoked-permission": "PERMISSION_DENIED", "dead-driver": "DEVICE_OFFLINE"}[kind]
    for name in (port, *CALLS):
        if name == "input":
            receipt = simulation.computer.act(Type("a"))
        else:
            with pytest.raises(DriverError) as caught:
                CALLS[name](simulation.computer)
            receipt = caught.value.receipt
        assert (receipt.effect, receipt.code, token(simulation) in receipt.message) == ("not_applied", code, True)
    assert note(simulation) == ">"


def test_a_popup_covers_where_the_click_is_going():
    simulation = office_simulation("popup@1")
    assert click(simulation, checkbox="Sent") == APPLIED
    assert not node(simulation, checkbox="Sent").checked


def test_two_faults_at_one_call_both_fire():
    simulation = office_simulation("no-effect@1", "effect-then-timeout@1")
    assert [simulation.computer.act(Move(Point(x, 1))).effect for x in (1, 2, 3)] == ["applied", "unknown", "applied"]


@pytest.mark.parametrize(
    ("fault", "line", "status", "words"),
    [
        ("partial-text@input:1", "xdotool type abcd", 1, "typed only 2"),
        ("effect-then-timeout@input:1", "xdotool click 1", 1, "timed out"),
        ("warning@input:1", "xdotool click 1", 0, "RANDR"),
        ("dead-driver@input:1", "xdotool key a", 1, "DEVICE_OFFLINE"),
        ("warning@screenshot:1", "scrot -", 0, "RANDR"),
        ("failed-screenshot@screenshot:1", "scrot -", 1, "could not be captured"),
        ("revoked-permission@screenshot:1", "scrot -", 1, "PERMISSION_DENIED"),
        ("failed-query@query:1", "xdotool getmouselocation", 1, "gave no answer"),
        ("warning@query:1", "xdotool getdisplaygeometry", 0, "RANDR"),
        ("failed-image-tool@image:1", "scrot - | convert - -resize 50% png:-", 1, "could not be processed"),
        ("warning@image:1", "scrot - | convert - -resize 50% png:-", 0, "RANDR"),
    ],
)
def test_a_program_reports_a_fault_by_status_and_stderr(fault, line, status, words):
    output = run_case(office(fault), CommandHarness(["sh", "-c", f"{line} >/dev/null; echo $?"])).ending.output
    complaint, code = output.splitlines()
    assert (int(code), words in complaint, fault in complaint) == (status, True, True)


def test_a_program_says_nothing_of_an_invisible_fault():
    case = office("no-effect@1", "old-screenshot@1")
    trace = run_case(case, CommandHarness(["sh", "-ec", "xdotool click 1; scrot - >/dev/null"]))
    assert (trace.ending.kind, trace.ending.output, len(trace.of(FaultInjected))) == ("finished", "", 2)


def test_a_fault_from_the_command_line_is_saved_and_replayed(cli):
    run = cli("run", "covered-button", "--json", "--fault", "popup@2", "--fault", "Warning@screenshot:1").run
    assert (run["faults"], run["score"]) == (["popup@input:2", "warning@screenshot:1"], 1)
    assert json.loads(Path(run["case"]).read_text())["faults"][0] == {"kind": "popup", "call": 2}
    clean = cli("run", "covered-button", "--json", "--out", "clean").run
    assert cli("replay", run["case"], "--json").run["digest"] == run["digest"] != clean["digest"]


def test_a_fault_that_never_fires_is_noted(cli):
    assert cli("run", "covered-button", "--json", "--fault", "popup@99").run["notices"] == [
        "popup@input:99 never fired"
    ]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        *((bad, "KIND@CALL") for bad in ("", "popup", "popup@0", "popup@-1", "popup@input", "popup@" + "9" * 5000)),
        ("popop@1", "popup"),
        ("cut-call/numbr@1", "number"),
        ("popup/large@1", "has no variant 'large', nor any other"),
        ("mistyped-argument/x@1", "ARGUMENT:VALUE"),
        ("missing-argument/x:null@1", "is ARGUMENT,"),
        ("popup@mouse:1", "can be injected only at"),
        ("thin-tree@input:1", "can be injected only at tree"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_fault_is_bad_input(cli, fault, words):
    outcome = cli("run", "covered-button", "--fault", fault)
    assert (outcome.status, words in outcome.err) == (2, True)
