"""The sweep is built from the harness's own interface, and leaves no action, argument, key or pair out."""

import json
import string
from collections import Counter
from functools import cache
from itertools import combinations, product

import pytest

from simdesk.checks.judging import DEFAULT_POLICY
from simdesk.core.computer.actions import Press
from simdesk.core.llm.conversation import Call
from simdesk.core.llm.endings import STOP_REASONS, STREAM_ERRORS
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import CUT_POSITIONS, FAULT_KINDS, Fault, with_own_faults
from simdesk.fuzz import legal_calls, pairs, spoilt_calls
from simdesk.fuzz.case_runner import CaseRunner, explore_case
from simdesk.fuzz.interface import Interface, numbered
from simdesk.fuzz.survey import BATCH, Survey, action_item, offered_actions
from simdesk.fuzz.sweep import Sweep
from simdesk.runner.built_in import built_in_harness
from simdesk.runner.episode import run_case
from simdesk.runner.inbox import inbox_scenario
from tests.mutants.broken.liveness import CrashesOnScroll
from tests.mutants.plain import Plain
from tests.mutants.sound import RawEvents
from tests.mutants.variants import Streaming, Zooming

BASE = Case(scenario=inbox_scenario())
POINT = {"x": {"type": "integer"}, "y": {"type": "integer"}}
SCHEMAS = {
    "screenshot": {},
    "click": POINT | {"button": {"type": "string", "enum": ["left", "right"]}, "force": {"type": "boolean"}},
    "type_text": {"text": {"type": "string", "maxLength": 30}},
    "wait": {"seconds": {"type": "number", "maximum": 20}},
}


class OwnTools(Plain):
    def tools(self):
        return [
            {"name": name, "input_schema": {"type": "object", "properties": each}} for name, each in SCHEMAS.items()
        ]

    def results(self, calls):
        return super().results([call | {"name": "computer", "input": {"action": "screenshot"}} for call in calls])

    def step(self):
        return self.steps < 2 and super().step()


@cache
def interface_of(harness):
    return Interface(run_case(BASE, harness()))


def calls_for(items, interface):
    """Returns the name and the arguments, as text, of each call in the items' replies."""
    replies = (interface.reply_for(detour) for item in items for detour in item)
    return [(block.name, block.arguments) for reply in replies for block in reply.blocks if isinstance(block, Call)]


def surveyed(harness):
    survey, interface = Survey(), interface_of(harness)
    case = BASE.with_faults(numbered(each for name in offered_actions(interface) for each in action_item(name)))
    for result in explore_case(CaseRunner(harness(), DEFAULT_POLICY), case):
        survey.learn(result)
    return survey


def test_any_beginning_of_the_sweep_is_a_fair_sample():
    sweep = Sweep(BASE, [], interface_of(Streaming), (), has_fixed_screen=False)
    cases = sweep.first_part + sweep.second_part(surveyed(Streaming))
    kinds = {fault.kind for each in cases for fault in with_own_faults(each.case.all_faults)}
    assert set(FAULT_KINDS) - kinds == set(sweep.kinds_without_a_call(Survey())) - kinds
    sizes, first = Counter(each.family for each in cases), Counter(each.family for each in sweep.first_part)
    assert {each.family for each in cases[: len(first)]} == set(first) and cases[0].family == "awkward replies"
    assert set(sizes) - set(first) == {"faults at each call", "pairs"}
    assert all(count >= sizes[family] / 2 for family, count in first.items())


def test_every_action_of_the_vendors_tool_is_asked_for():
    interface = interface_of(Zooming)
    asked = {json.loads(text)["action"] for _, text in calls_for(legal_calls.ordinary_calls(interface), interface)}
    clicks = {f"{kind}_click" for kind in ("left", "right", "middle", "double", "triple")}
    others = "key hold_key type cursor_position mouse_move left_mouse_down left_mouse_up left_click_drag scroll wait"
    assert asked == {*clicks, *others.split(), "screenshot", "zoom"}


def test_every_punctuation_character_is_pressed_alone_and_in_a_chord():
    items = legal_calls.key_calls(interface_of(Plain))
    chords = [action.keys for item in items for each in item for action in each.actions if isinstance(action, Press)]
    for keys in ({keys[0] for keys in chords if len(keys) == 1}, {keys[-1] for keys in chords if len(keys) > 1}):
        assert keys >= {*string.punctuation, "f12", "pagedown", " "}


def test_a_tool_of_the_harnesss_own_gets_the_limits_of_its_schema():
    interface = interface_of(OwnTools)
    items = legal_calls.ordinary_calls(interface) + legal_calls.boundary_calls(interface)
    values = {name: [] for schema in SCHEMAS.values() for name in schema}
    for _, text in calls_for(items, interface):
        for name, value in json.loads(text).items():
            values[name].append(value)
    assert (min(values["x"]), max(values["x"]), min(values["y"]), max(values["y"])) == (0, 1279, 0, 799)
    # A left click leaves out an optional button.
    assert (set(values["button"]), set(values["force"])) == ({"right"}, {False, True})
    assert (min(values["seconds"]), max(values["seconds"])) == (0, 20) and {"", "w" * 30} <= set(values["text"])


def test_each_argument_is_left_out_and_given_each_wrong_type():
    interface = interface_of(OwnTools)
    calls = [(name, json.loads(text)) for name, text in calls_for(spoilt_calls.spoilt_arguments(interface), interface)]
    for tool, name in (("click", "x"), ("click", "y"), ("type_text", "text"), ("wait", "seconds")):
        sent = [arguments for each, arguments in calls if each == tool]
        assert {} in sent and {type(arguments.get(name, ...)) for arguments in sent} >= {
            *(type(...), type(None), int, str, list, dict, bool)
        }


def test_a_call_is_cut_at_each_position_also_later_in_a_batch():
    items = spoilt_calls.cut_calls(interface_of(Streaming))
    cuts = {(each.faults[-1].kind, each.faults[-1].variant, len(each.actions)) for (each,) in items}
    assert cuts == set(product(("cut-call", "early-end"), (*CUT_POSITIONS, ""), (1, 2)))


@pytest.mark.parametrize("api", ["anthropic", "chat"])
def test_every_stop_reason_and_stream_error_is_tried(api):
    interface = Interface(run_case(BASE, built_in_harness("gui", {"api": api, "stream": True})))
    variants = {each.faults[0].variant for (each,) in spoilt_calls.reply_endings(interface)}
    assert variants == {"", *STOP_REASONS[api], *STREAM_ERRORS[api]}


def test_a_fault_strikes_each_call_that_the_harness_makes_for_a_batch():
    survey = surveyed(RawEvents)
    faults = {fault for item in survey.faults_at_each_call(False) for each in item for fault in each.faults}
    assert survey.calls["drag"] == {"request": 1, "input": 4, "screenshot": 1}
    last = survey.calls[BATCH]["input"]
    assert {Fault("refused-input", call, "input") for call in (1, 2, 3, 4, last)} <= faults


def test_the_rows_hold_every_pair_in_few_steps():
    array = pairs.CoveringArray(interface_of(Zooming), surveyed(Zooming), (), varies_case=True, varies_screen=True)
    rows = array.rows()
    held = {pair for row in rows for pair in combinations(row.values.items(), 2)}
    assert held >= set(array.pairs) and len(rows) < len(array.pairs) / 3
    assert {*map(pairs.pair_name, array.pairs)} >= {
        "action: zoom with screen: scaled",
        "reply fault: empty-reply with user event: message",
        "user event: question with length: long",
    }


def test_an_action_that_crashes_the_harness_is_not_paired():
    array = pairs.CoveringArray(interface_of(Plain), surveyed(CrashesOnScroll), (), True, True)
    assert array.left_out == ["scroll"] and "scroll" not in {row.values[pairs.ACTION] for row in array.rows()}
