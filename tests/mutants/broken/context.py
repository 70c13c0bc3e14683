"""Defines mutants that show the model a wrong or incomplete context, for the `context.*` checks to catch."""

from PIL import Image

from simdesk.actions import Point, Screenshot, Scroll
from simdesk.core.computer.driver import DriverError
from simdesk.core.computer.geometry import Rect
from simdesk.core.scenario.case import Budget
from tests.mutants.bug import bug
from tests.mutants.plain import Plain, encode_png, image_block, open_image, text_block, tool_result, tool_results
from tests.mutants.variants import Compacting, Zooming

ZOOM = Screenshot(Rect(20, 30, 300, 300))


@bug("context.task", "falls out")
class ForgetsTask(Plain):
    """Replaces the task once the history is long"""

    def context(self, messages):
        if len(messages) > 7:
            messages[0]["content"][0]["text"] = "Carry on."
        return messages


@bug("context.task", "never reaches")
class NeverSendsTask(Plain):
    """Sends a fixed text instead of the user's task"""

    def task(self):
        return "Do something."


@bug("context.words", "falls out", "MoonshotAI/kimi-code/issues/2680", faults="message@2 full-context@4")
class CompactsToTheFirstTask(Compacting):
    """Keeps only the user's first message when it compacts the history"""

    def opening(self, summary):
        return [text_block(self.task())]


@bug("context.words", "summary", "openclaw/openclaw/pull/123737", "warn", "message@2 full-context@4 poor-summary@5")
class TrustsTheSummary(Compacting):
    """Relies on the summary to keep the user's correction"""

    def opening(self, summary):
        return [text_block(self.task()), *summary]


@bug("context.words", "falls out", faults="message@2", scenario=14)
class TrimsAwayAnswers(Plain):
    """Drops old turns, including the user's messages in them"""

    def context(self, messages):
        return messages[:1] + messages[1 + max(0, len(messages) - 3) // 20 * 20 :]


@bug("context.words", "falls out", faults="message@2", scenario=14)
class WindowRewritesTheFirstMessage(Plain):
    """Keeps a window of turns, counts the dropped ones in the first message, and loses the user's messages"""

    def context(self, messages):
        dropped = max(0, len(messages) - 9)
        messages[0]["content"][0]["text"] += f" ({dropped // 2} earlier turns are left out.)"
        return messages[:1] + messages[1 + dropped :]


@bug("context.actions", "missing from the history")
class ForgetsItsOwnCalls(Plain):
    """Keeps the screenshots in the history, but not the calls that led to them"""

    def remember(self, content, results, user_messages):
        remarks = [block for block in content if block["type"] == "text"] or [text_block("...")]
        super().remember(remarks, [block for result in results for block in result["content"]], user_messages)


@bug("context.actions", "restarted from nothing", faults="overloaded@4")
class RestartsOnRetry(Plain):
    """Retries a failed request with only the task"""

    def request(self, body):
        if (response := super().request(body)) is None or response.status_code >= 500:
            del self.messages[1:], body["messages"][1:]
        return response


@bug("context.frame", "because of a warning", faults="warning@input:2")
class WarningDropsTheScreenshot(Plain):
    """Sends a warning from standard error in place of the screenshot"""

    def act(self, action):
        receipt = self.driver.act(self.on_screen(action))
        self.warning = receipt.message
        if receipt.code:
            raise DriverError(receipt)

    def afterwards(self, call):
        result, warning = super().afterwards(call), vars(self).pop("warning", "")
        return tool_result(call, f"Done. {warning.partition('[')[0]}") if warning else result


@bug("context.frame", "a blank image", scenario=6)
class BlanksTheNewestScreenshot(Plain):
    """Prunes from the wrong end, and puts a blank image in the place of the newest screenshot"""

    def pruned(self, messages):
        images = [block for result in tool_results(messages) for block in result["content"] if block["type"] == "image"]
        if len(images) == 5:
            images[-1] |= image_block(encode_png(Image.new("RGB", self.display, "white")))
        return super().pruned(messages)


@bug("context.frame", "old frame")
class CachedFrame(Plain):
    """Sends its first screenshot every time"""

    def look(self):
        newest = super().look()
        return vars(self).setdefault("first", newest)


@bug("context.frame", "old frame")
class LooksBeforeActing(Plain):
    """Takes the screenshot before the action instead of after it"""

    def perform(self, call, action):
        self.before = self.look()
        return super().perform(call, action)

    def observation(self):
        return [image_block(self.before)]


@bug("context.frame", "does not reach", "browseros-ai/BrowserOS/issues/2722")
class PlaceholderForFrame(Plain):
    """Sends placeholder text instead of the screenshot"""

    def observation(self):
        self.look()
        return [text_block("[screenshot]")]


@bug("context.image", "zoom", detours=(ZOOM,))
class ZoomsOnWidthAndHeight(Zooming):
    """Reads a zoom region's second corner as its width and height"""

    def zoom(self, region):
        x, y, width, height = region
        return super().zoom((x, y, x + width, y + height))


@bug("context.image", "zoom", detours=(ZOOM,))
class IgnoresZoom(Zooming):
    """Answers a zoom with the whole screen"""

    def zoom(self, region):
        return open_image(self.look())


@bug("context.image", "another size", status="warn", screen=(2560, 1440))
class DeclaresTheRealSize(Plain):
    """Declares the screen's real size, but sends smaller screenshots"""

    def tools(self):
        width, height = self.driver.resolution
        return [tool | {"display_width_px": width, "display_height_px": height} for tool in super().tools()]


@bug("context.history", "otherwise", "trycua/cua/pull/1281", detours=(Scroll(Point(700, 300), down=3),))
class RetellsScrollsReversed(Plain):
    """Reverses scrolls as it writes them into the history"""

    def remember(self, content, results, user_messages):
        for arguments in (block["input"] for block in content if "scroll_direction" in block.get("input", ())):
            arguments["scroll_direction"] = {"up": "down", "down": "up"}.get(arguments["scroll_direction"], "left")
        super().remember(content, results, user_messages)


@bug("context.history", "changes its form", "anomalyco/opencode/issues/21518", "warn", "message@2")
class UnwrapsMessage(Plain):
    """Wraps a queued message in tags only the first time that it is sent"""

    def context(self, messages):
        if not self.steps:
            return messages
        for block in messages[-1]["content"]:
            if block["type"] == "text":
                block["text"] = f"<queued>{block['text']}</queued>"
        return messages


@bug("context.growth", "pile up", status="warn", scenario=60, screen=(640, 480))
class PrunesLate(Plain):
    """Prunes screenshots only just below the vendor's limit"""

    batch = 90


@bug("context.growth", "budget", budget=Budget(images=3))
class OverTheImageBudget(Plain):
    """Sends more images than `--budget images=3`"""
