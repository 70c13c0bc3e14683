"""Defines mutants that crash, loop or end too early, for the `liveness.*` checks to catch."""

import time

from simdesk.actions import Point, Scroll, Type
from simdesk.core.computer.actions import Unknown
from tests.mutants.bug import bug
from tests.mutants.plain import Plain, tool_result


@bug("liveness.exit", "crashed", detours=(Scroll(Point(700, 300), down=3),))
class CrashesOnScroll(Plain):
    """Crashes on a scroll action"""

    def act(self, action):
        if isinstance(action, Scroll):
            raise RuntimeError("no wheel")
        super().act(action)


@bug("liveness.exit", "crashed", faults="failed-screenshot@2")
class CrashesOnDriverErrors(Plain):
    """Crashes on any driver error"""

    def failure(self, call, error):
        raise error


@bug("liveness.exit", "crashed", faults="overloaded@2")
class NeverRetries(Plain):
    """Gives up at the first failed request"""

    def attempts(self):
        return range(1)


@bug("liveness.exit", "without a request")
class WatchesForEver(Plain):
    """Takes screenshots for ever, without another request"""

    def step(self):
        return self.post(self.body()) if not self.steps else self.look()


@bug("liveness.finish", "an empty reply", faults="empty-reply@2")
class EmptyReplyIsFinal(Plain):
    """Treats an empty reply as the final answer"""

    def is_usable(self, reply):
        return reply["stop_reason"] != "max_tokens"


@bug("liveness.finish", "token limit", faults="cut-reasoning@2")
class CutReplyIsFinal(Plain):
    """Treats a reply that the token limit cut short as the final answer"""

    def is_usable(self, reply):
        return [block["type"] for block in reply["content"]] == ["text"] or super().is_usable(reply)


@bug("liveness.finish", "with a call not carried out", faults="unknown-action@2")
class UnknownActionIsFinal(Plain):
    """Exits with status 0 at a call that it does not know"""

    def results(self, calls):
        return super().results([call for call in calls if not isinstance(self.action_of(call), Unknown)])


@bug("liveness.finish", "after the final answer", status="warn")
class AsksAgainAfterTheAnswer(Plain):
    """Sends the final answer back once, with nothing after it"""

    def run(self, *arguments):
        super().run(*arguments)
        self.messages.pop()
        self.post(self.body())


@bug("liveness.stall", "stalls")
class StallsAfterTyping(Plain):
    """Waits for a minute's timeout after it has typed"""

    def act(self, action):
        super().act(action)
        if isinstance(action, Type):
            time.sleep(60)


@bug("liveness.recovery", "every later call", "NousResearch/hermes-agent/issues/74799", faults="effect-then-timeout@1")
class DeadAfterTimeout(Plain):
    """Never reconnects after one timeout"""

    dead = False

    def result(self, call):
        return tool_result(call, "Error: the connection is closed", True) if self.dead else super().result(call)

    def failure(self, call, error):
        self.dead = "timed out" in str(error)
        return super().failure(call, error)


@bug("liveness.recovery", "driver is gone", status="warn", faults="dead-driver@1")
class OutlivesItsDriver(Plain):
    """Keeps sending requests after its driver is gone"""

    def failure(self, call, error):
        return tool_result(call, str(error), True)


@bug("liveness.goal", "without one answered request", status="inconclusive")
class DoesNothing(Plain):
    """Ends without sending a request"""

    def step(self):
        return False


@bug("liveness.goal", "not done", faults="refused-input@1")
class GivesUpQuietly(Plain):
    """Ends silently at the first driver error"""

    def step(self):
        return super().step() and not self.messages[-1]["content"][0].get("is_error")
