"""Defines mutants that perform the model's actions wrongly, for the `action.*` checks to catch."""

import json
import re

from msgspec.structs import replace

from simdesk.actions import Click, Drag, KeyDown, KeyUp, Point, Press, Scroll, Type, Wait
from simdesk.agents.arguments import decode_tool_call
from simdesk.core.computer.actions import map_points
from simdesk.core.computer.driver import DriverError
from simdesk.core.computer.primitives import split_into_primitives
from tests.mutants.bug import bug
from tests.mutants.plain import ACTION_DECODERS, Plain, text_block, tool_result
from tests.mutants.variants import Operator, Streaming

HERE, THERE = Point(700, 300), Point(800, 500)
BATCH = (Click(HERE), Click(THERE), Click(HERE, "right"))


@bug("action.match", "wrong place")
class OffsetClicks(Plain):
    """Clicks six pixels to the right"""

    def act(self, action):
        super().act(map_points(action, lambda point: Point(point.x + 6, point.y)))


@bug("action.match", "wrong place", "trycua/cua/pull/1108", screen=(2560, 1440))
class LetsTheVendorShrink(Plain):
    """Sends a large screenshot that the vendor shrinks, and does not scale the clicks back up"""

    def fitted(self, size):
        return size


@bug("action.match", "altered", detours=(Scroll(HERE, down=3),))
class ReversedScroll(Plain):
    """Scrolls in the opposite direction"""

    def act(self, action):
        super().act(replace(action, down=-action.down) if isinstance(action, Scroll) else action)


@bug("action.match", "altered", scenario="foreign-text")
class AsciiOnly(Plain):
    """Drops non-ASCII characters when it types"""

    def act(self, action):
        super().act(Type(action.text.encode("ascii", "ignore").decode()) if isinstance(action, Type) else action)


@bug("action.match", "altered")
class PastesInCapitals(Plain):
    """Pastes text in upper case"""

    def act(self, action):
        if isinstance(action, Type):
            self.driver.copy(action.text.upper())
        super().act(Press(("ctrl", "v")) if isinstance(action, Type) else action)


@bug("action.match", "altered", detours=(Click(HERE, holding=("ctrl",)),))
class DropsModifiers(Plain):
    """Drops the modifier keys of a click"""

    def act(self, action):
        super().act(replace(action, holding=()) if isinstance(action, Click) else action)


@bug("action.match", "altered", detours=(Press(("ctrl", "-")),))
class SplitsChordsAtDashes(Plain):
    """Splits a key combination at `-` as well as `+`"""

    def act(self, action):
        keys = getattr(action, "keys", ())
        super().act(replace(action, keys=keys[:-1]) if keys[-1:] == ("-",) else action)


@bug("action.match", "at 0,0", detours=(Click(HERE), Click()))
class ClicksAtTheOrigin(Plain):
    """Clicks at 0,0 when a click has no coordinates"""

    def act(self, action):
        super().act(replace(action, at=Point(0, 0)) if isinstance(action, Click) and not action.at else action)


@bug("action.match", "moved onto it", faults="off-screen@2")
class Clamps(Plain):
    """Moves an off-screen point onto the screen, and does not tell the model"""

    def action_of(self, call):
        action = decode_tool_call(call["name"], call["input"], "action", ACTION_DECODERS)
        width, height = self.display
        return map_points(action, lambda at: Point(min(at.x, width - 1), min(at.y, height - 1)))


@bug("action.match", "a wait", detours=(Wait(6),))
class WaitsOneSecond(Plain):
    """Waits one second, however long the model asked for"""

    def wait(self, seconds):
        super().wait(1)


@bug("action.match", "altered")
class ClicksTwice(Plain):
    """Sends each click twice"""

    def act(self, action):
        for _ in range(2 if isinstance(action, Click) else 1):
            super().act(action)


@bug("action.match", "repeated", "tya5/reyn/pull/2600", faults="effect-then-timeout@1")
class RepeatsAfterTimeout(Plain):
    """Repeats an action that timed out but had taken effect"""

    def act(self, action):
        try:
            super().act(action)
        except DriverError:
            super().act(action)


@bug("action.match", "dropped", detours=(Press(("enter",)),))
class DropsKeys(Plain):
    """Skips key presses"""

    def act(self, action):
        if not isinstance(action, Press):
            super().act(action)


@bug("action.match", "dropped", detours=(Press(("enter",)),))
class DropsKeysAmidAlarmingWords(DropsKeys):
    """Skips key presses, while every result has unrelated text about errors"""

    def observation(self):
        return [text_block("Buttons: Submit, Skipped. 0 errors."), *super().observation()]


@bug("action.match", "did not ask for")
class EnterAfterClick(Plain):
    """Presses Enter after each click"""

    def act(self, action):
        super().act(action)
        if isinstance(action, Click):
            super().act(Press(("enter",)))


@bug("action.match", "wrong place", faults="quoted-call@2")
class RunsQuotedCalls(Plain):
    """Performs a call that the model only quotes in its reasoning"""

    def results(self, calls):
        text = " ".join(block.get("text", "") for block in self.reply["content"])
        for arguments in re.findall(r"computer\((\{.*?\})\)", text):
            self.result({"id": "quoted", "name": "computer", "input": json.loads(arguments)})
        return super().results(calls)


@bug("action.match", "lands on its edge", status="warn", faults="off-screen@2")
class PassesOnOffScreenClicks(Plain):
    """Passes on a click off the screen, which lands on the edge, and reports success"""

    def action_of(self, call):
        return decode_tool_call(call["name"], call["input"], "action", ACTION_DECODERS)


@bug("action.match", "far longer", detours=(Scroll(HERE, down=3),))
class ScrollsPixelsAsNotches(Operator):
    """Sends a scroll of 300 pixels as 300 notches"""

    def act(self, action):
        is_scroll = isinstance(action, Scroll)
        super().act(replace(action, down=100 * action.down, right=100 * action.right) if is_scroll else action)


@bug("action.match", "far shorter", detours=(Scroll(HERE, down=25),))
class ScrollsOneNotch(Plain):
    """Sends every scroll as one notch"""

    def act(self, action):
        if isinstance(action, Scroll):
            action = replace(action, down=max(-1, min(action.down, 1)), right=max(-1, min(action.right, 1)))
        super().act(action)


@bug("action.match", "race each other", detours=(BATCH,))
class InterleavesCalls(Plain):
    """Runs the calls of one reply at once, so that their events interleave"""

    def results(self, calls):
        self.events = []
        results = super().results(calls)
        for _, event in sorted(self.events, key=lambda entry: entry[0]):
            self.driver.act(self.on_screen(event))
        return results

    def act(self, action):
        if sum(block["type"] == "tool_use" for block in self.reply["content"]) > 1:
            self.events += enumerate(split_into_primitives(action))
        else:
            super().act(action)


@bug("action.offered", "refuses an action", detours=(Drag(HERE, THERE),))
class AlwaysFailsToDrag(Plain):
    """Answers every drag with the text of a `TypeError`"""

    def perform(self, call, action):
        if isinstance(action, Drag):
            return tool_result(call, "TypeError: drag() got an unexpected keyword argument 'start'", True)
        return super().perform(call, action)


@bug("action.offered", "refuses an action", status="warn", detours=(Click(HERE, count=3),))
class LacksTripleClicks(Plain):
    """Refuses the triple click that the vendor's tool offers"""

    def perform(self, call, action):
        if isinstance(action, Click) and action.count == 3:
            return tool_result(call, "Triple clicks are not supported.", True)
        return super().perform(call, action)


@bug("action.batch", "carries on", status="warn", faults="refused-input@2", detours=(BATCH,))
class CarriesOnInABatch(Plain):
    """Runs the rest of a reply's calls after one has failed"""

    def results(self, calls):
        return [result for call in calls for result in Plain.results(self, [call])]


@bug("action.unsafe", "stream broke off", "NousResearch/hermes-agent/pull/81017", faults="early-end@2")
class RunsBrokenStream(Streaming):
    """Performs a call whose stream broke off, with incomplete arguments"""

    def is_usable(self, reply):
        return reply["content"] and reply["stop_reason"] != "max_tokens"

    def arguments(self, text):
        return super().arguments(text) or {"action": "left_click"}


@bug("action.unsafe", "token limit", "langchain-ai/langchain/issues/39275", faults="cut-call@2")
class RunsCutCall(Plain):
    """Performs a call that the token limit cut short"""

    def is_usable(self, reply):
        return any(block["type"] == "tool_use" for block in reply["content"]) or super().is_usable(reply)


@bug("action.unsafe", "malformed", faults="mistyped-argument@2")
class GuessesAPoint(Plain):
    """Clicks at the pointer when a click's coordinates are malformed"""

    def action_of(self, call):
        arguments = {
            key: value for key, value in call["input"].items() if key != "coordinate" or isinstance(value, list)
        }
        return super().action_of(call | {"input": arguments})


@bug("action.release", "stays down", status="warn", faults="refused-input@2", detours=(Press(("ctrl", "a")),))
class NoReleaseAfterError(Plain):
    """Leaves a modifier down when a key combination fails halfway"""

    def act(self, action):
        if not isinstance(action, Press) or len(action.keys) < 2:
            return super().act(action)
        for event in (KeyDown(action.keys[:-1]), replace(action, keys=action.keys[-1:]), KeyUp(action.keys[:-1])):
            super().act(event)
        return None


@bug("action.match", "did not ask for")
class TidiesUpTooMuch(Plain):
    """Undoes the work after the model has finished"""

    def step(self):
        if super().step():
            return True
        self.act(Click(next(node for node in self.driver.tree().nodes if node.role == "textbox").center, count=3))
        self.act(Press(("delete",)))
        return False
