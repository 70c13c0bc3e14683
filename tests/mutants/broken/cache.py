"""Defines mutants that waste the prompt cache, for the `cache.*` checks to catch."""

import datetime

from simdesk.core.scenario.case import Budget
from simdesk.runner.sim import FunctionHarness
from tests.mutants.bug import bug
from tests.mutants.plain import MARKER, Plain, text_block, tool_results


@bug("cache.prefix", "a clock", "dimagi/open-chat-studio/issues/3625")
class ClockInPrompt(Plain):
    """Puts the current time in its system prompt"""

    def __call__(self, simulation, launch=None):
        return FunctionHarness(self.main)(simulation)

    def system(self):
        return f"Use the computer. It is {datetime.datetime.now():%H:%M:%S}."


@bug("cache.prefix", "a counter")
class CounterInPrompt(Plain):
    """Puts the step number in its system prompt"""

    def system(self):
        return f"Use the computer. This is step {self.steps}."


@bug("cache.prefix", "tool order", "openai/codex/pull/2611", "warn", scenario=12)
class ShuffledTools(Plain):
    """Changes the order of its tools between requests"""

    def tools(self):
        tools = [*super().tools(), {"name": "weather", "input_schema": {"type": "object"}}]
        return tools[::-1] if self.steps % 2 else tools


@bug("cache.prefix", "image pruning", "NousResearch/hermes-agent/issues/113517", scenario=20)
class SlidingWindow(Plain):
    """Drops one old screenshot for each new one"""

    keep, batch = 6, 1


@bug("cache.prefix", "image pruning", "openclaw/openclaw/pull/58038", "warn", scenario=12)
class FrameLastsTwoTurns(Plain):
    """Replaces each screenshot with text one turn after it was used"""

    def pruned(self, messages):
        for result in tool_results(messages[:-3]):
            result["content"] = [text_block("[seen]")]
        return messages


@bug("cache.prefix", "image pruning", scenario=40)
class PrunesEveryOtherStep(Plain):
    """Keeps 12 screenshots, and drops old ones two at a time"""

    keep, batch = 12, 2


@bug("cache.prefix", "a counter", scenario=30)
class CountsDroppedTurns(Plain):
    """Slides a window over the turns, and counts the dropped ones in the first message"""

    def context(self, messages):
        dropped = max(0, len(messages) - 17)
        messages[0]["content"].append(text_block(f"{dropped // 2} earlier turns are left out."))
        return messages[:1] + messages[1 + dropped :]


@bug("cache.markers", "stuck", "dhanji/g3/issues/77", scenario=28)
class OnlyAddsMarkers(Plain):
    """Adds cache markers until there are four, and never moves one"""

    keep = 20

    def mark(self, messages):
        for message in messages[:8:2]:
            message["content"][-1] |= MARKER
        return messages


@bug("cache.markers", "look-back", "redpanda-data/ai-sdk-go/issues/205", "warn", "several-calls=22@2x2")
class OneMarker(Plain):
    """Sets one cache marker, which a turn with many blocks moves beyond the vendor's look-back"""

    keep = 60

    def remember(self, content, results, user_messages):
        notes = [text_block(f"{result['tool_use_id']} ran.") for result in results]
        super().remember(content, [*results, *notes], user_messages)

    def mark(self, messages):
        messages[-1]["content"][-1] |= MARKER
        return messages


@bug("cache.markers", "stay put", scenario=12)
class MarksOnlyTheTask(Plain):
    """Sets a cache marker only on the first message"""

    def mark(self, messages):
        messages[0]["content"][-1] |= MARKER
        return messages


@bug("cache.markers", "no request has a cache marker", status="warn")
class NoMarkers(Plain):
    """Sets no cache markers"""

    def mark(self, messages):
        return messages


@bug("cache.budget", "hit rate", budget=Budget(hit_rate=0.5))
class UnderTheHitRate(NoMarkers):
    """Has a lower cache hit rate than `--budget hit-rate=0.5`"""


@bug("cache.budget", "costs", budget=Budget(dollars=0.01))
class OverTheCost(Plain):
    """Spends more than `--budget dollars=0.01`"""
