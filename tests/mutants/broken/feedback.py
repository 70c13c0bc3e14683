"""Defines mutants that misreport the result of an action to the model, for the `feedback.*` checks to catch."""

from simdesk.actions import Locate, Move, Point
from simdesk.core.computer.actions import Unknown
from simdesk.core.computer.driver import DriverError, Receipt
from tests.mutants.broken.action import BATCH
from tests.mutants.bug import bug
from tests.mutants.plain import FATAL_CODES, Plain, image_block, text_block, tool_result


@bug("feedback.failure", "an action fails", "browser-use/browser-use/pull/5455", faults="refused-input@1")
class SwallowsRefusals(Plain):
    """Ignores the driver's report that an action failed"""

    def act(self, action):
        self.driver.act(self.on_screen(action))


@bug("feedback.failure", "a screenshot fails", faults="failed-screenshot@2")
class OldFrameOnError(Plain):
    """Sends the previous screenshot again when a screenshot fails"""

    def observation(self):
        try:
            self.frame = self.look()
        except DriverError as error:
            if error.code in FATAL_CODES or not hasattr(self, "frame"):
                raise
        return [image_block(self.frame)]


@bug("feedback.failure", "answered as if", faults="unknown-action@2")
class NodsAtUnknownActions(Plain):
    """Reports an unknown action as done"""

    def perform(self, call, action):
        if isinstance(action, Unknown) and "no action" in action.reason:
            return tool_result(call, [text_block("Done."), *self.observation()])
        return super().perform(call, action)


@bug("feedback.failure", "answered as if", detours=(BATCH,), detour_faults="unknown-action=2@1")
class SkipsUnknownCallsOfABatch(Plain):
    """Drops an unknown call without a word if another call of the reply can run"""

    def perform(self, call, action):
        if isinstance(action, Unknown) and sum(block["type"] == "tool_use" for block in self.reply["content"]) > 1:
            return tool_result(call, self.observation())
        return super().perform(call, action)


@bug("feedback.failure", "is not carried out", faults="refused-input@2", detours=(BATCH,))
class NodsAtTheRestOfABatch(Plain):
    """Answers the calls that it skips after an error as if they had run"""

    def results(self, calls):
        results = super().results(calls)
        skipped = [result["is_error"] and "earlier call" in result["content"][0]["text"] for result in results]
        return [
            tool_result(call, "ok") if is_skipped else result
            for call, result, is_skipped in zip(calls, results, skipped, strict=True)
        ]


@bug("feedback.effect", "told only that the batch", faults="refused-input@2", detours=(BATCH,))
class OneErrorForAll(Plain):
    """Reports one call's error for every call of the reply, also for those that have worked"""

    def results(self, calls):
        results = super().results(calls)
        if self.halted or not (failed := next((result for result in results if result["is_error"]), None)):
            return results
        return [tool_result(call, failed["content"], True) for call in calls]


@bug("feedback.effect", "told only that the batch", faults="interruption@input:2", detours=(BATCH,))
class SaysOnlyInterrupted(Plain):
    """Answers every call of a reply with "Interrupted" at a stop, also those that have landed"""

    def results(self, calls):
        results = super().results(calls)
        is_cut_off = len(calls) > 1 and self.halted
        return [tool_result(call, "Interrupted.", True) for call in calls] if is_cut_off else results


@bug("feedback.effect", "never to have run", "anthropics/claude-code/issues/86001", faults="interruption@input:1")
class SaysItNeverRan(Plain):
    """Reports an action as not executed, although it ran before the interruption"""

    def result(self, call):
        result = super().result(call)
        if self.stopped():
            return tool_result(call, "The user interrupted; the action was not executed.", True)
        return result


@bug("feedback.effect", "warning", faults="warning@1")
class WarningIsError(Plain):
    """Treats a warning on standard error as a failure"""

    def act(self, action):
        if (receipt := self.driver.act(self.on_screen(action))).message:
            raise DriverError(Receipt(receipt.effect, receipt.code, receipt.message))


@bug("feedback.effect", "only the screenshot", faults="failed-screenshot@2")
class BlamesTheAction(Plain):
    """Reports an action as failed when only the screenshot after it failed"""

    def afterwards(self, call):
        result = super().afterwards(call)
        return tool_result(call, "The action failed.", True) if result["content"][0]["type"] == "text" else result


@bug("feedback.observation", "all-black", status="warn", faults="black-screenshot@2")
class PassesOnBlack(Plain):
    """Sends an all-black screenshot without retrying"""

    def capture(self):
        return self.driver.screenshot()


@bug("feedback.observation", "incomplete tree", status="warn", faults="thin-tree@2")
class PassesOnThinTree(Plain):
    """Sends an incomplete accessibility tree without saying that it is incomplete"""

    def afterwards(self, call):
        try:
            return tool_result(call, " ".join(node.role for node in self.driver.tree().nodes))
        except DriverError as error:
            return self.failure(call, error)


@bug("feedback.pointer", "where the pointer is", detours=(Move(Point(700, 300)), Locate()))
class SwapsThePointer(Plain):
    """Reports the pointer's position as y, x"""

    def pointer(self):
        return Point(*reversed(super().pointer()))
