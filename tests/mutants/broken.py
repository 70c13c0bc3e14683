"""Harnesses with one bug each. `trips` is the check that must notice, and `says` is part of its message."""

from msgspec.structs import replace

from simdesk.core.actions import Click, Press, Scroll, Type, map_points
from simdesk.core.geometry import Point
from tests.mutants.plain import Plain, image_block


class OrphanResult(Plain):
    trips, says = "request.valid", "pairing"

    def context(self, messages):
        return messages[:1] + messages[-3:] if len(messages) > 5 else messages


class UnansweredCall(Plain):
    trips, says = "request.valid", "pairing"

    def result(self, call):
        return super().result(call)["content"][0]


class TextBeforeResult(Plain):
    trips, says = "request.valid", "pairing"

    def context(self, messages):
        messages[-1]["content"].insert(0, {"type": "text", "text": "Here you are."})
        return messages


class ForgetsTask(Plain):
    trips, says = "context.task", "falls out"

    def context(self, messages):
        if len(messages) > 7:
            messages[0]["content"][0]["text"] = "Carry on."
        return messages


class NeverSendsTask(Plain):
    trips, says = "context.task", "never reaches"

    def task(self):
        return "Do something."


class CachedFrame(Plain):
    trips, says = "context.frame", "old frame"

    def look(self):
        super().look()
        self.first = getattr(self, "first", None) or super().look()
        return self.first


class LooksBeforeActing(Plain):
    trips, says = "context.frame", "old frame"

    def result(self, call):
        before = self.look()
        return super().result(call) | {"content": [image_block(before)]}


class PlaceholderForFrame(Plain):
    trips, says = "context.frame", "does not reach"

    def observation(self):
        self.look()
        return [{"type": "text", "text": "[screenshot]"}]


class SlidingWindow(Plain):
    trips, says = "cache.prefix", "rewrites"

    def context(self, messages):
        for message in messages[2:-6:2]:
            message["content"][0]["content"] = "[gone]"
        return messages


class CounterInSystemPrompt(Plain):
    trips, says = "cache.prefix", "rewrites"

    def system(self):
        return f"Use the computer. This is step {self.steps}."


class NoMarkers(Plain):
    trips, says, status = "cache.markers", "no request has a cache marker", "warn"

    def mark(self, messages):
        return messages


class OffsetClicks(Plain):
    trips, says = "action.match", "wrong place"

    def act(self, action):
        super().act(map_points(action, lambda point: Point(point.x + 6, point.y)))


class ReversedScroll(Plain):
    trips, says = "action.match", "altered"

    def act(self, action):
        super().act(replace(action, down=-action.down) if isinstance(action, Scroll) else action)


class AsciiOnly(Plain):
    trips, says, scenario = "action.match", "altered", "foreign-text"

    def act(self, action):
        super().act(Type(action.text.encode("ascii", "ignore").decode()) if isinstance(action, Type) else action)


class PastesInCapitals(Plain):
    trips, says = "action.match", "altered"

    def act(self, action):
        if isinstance(action, Type):
            self.world.computer.copy(action.text.upper())
        super().act(Press(("ctrl", "v")) if isinstance(action, Type) else action)


class ClicksTwice(Plain):
    trips, says = "action.match", "altered"

    def act(self, action):
        for _ in range(2 if isinstance(action, Click) else 1):
            super().act(action)


class DropsKeys(Plain):
    trips, says = "action.match", "dropped"

    def act(self, action):
        if not isinstance(action, Press):
            super().act(action)


class EnterAfterClick(Plain):
    trips, says = "action.match", "did not ask for"

    def act(self, action):
        super().act(action)
        if isinstance(action, Click):
            super().act(Press(("enter",)))


class Deaf(Plain):
    trips, says, scenario = "user.message", "never reaches", "changed-request"

    def heard(self):
        return []


class Unstoppable(Plain):
    trips, says, scenario = "user.stop", "goes on acting", "stop-request"

    def stopped(self):
        return False


class DropsKeysAmidAlarmingWords(DropsKeys):
    def observation(self):
        return [{"type": "text", "text": "Buttons: Submit, Skipped. 0 errors."}, *super().observation()]


class CrashesOnScroll(Plain):
    trips, says = "liveness.exit", "crashed"

    def act(self, action):
        if isinstance(action, Scroll):
            raise RuntimeError("no wheel")
        super().act(action)


class NeverStops(Plain):
    trips, says = "liveness.exit", "circles"

    def step(self):
        return self.post(self.body())


class WatchesForEver(Plain):
    trips, says = "liveness.exit", "without a request"

    def step(self):
        return self.look()


class DoesNothing(Plain):
    trips, says = "liveness.goal", "without one answered request"

    def step(self):
        return False


class TidiesUpTooMuch(Plain):
    trips, says = "liveness.goal", "not done"

    def step(self):
        if going := super().step():
            return going
        self.act(Click(Point(150, 140), count=3))
        self.act(Press(("delete",)))
        return False


MUTANTS = [DropsKeysAmidAlarmingWords] + [mutant for mutant in Plain.__subclasses__() if hasattr(mutant, "trips")]
