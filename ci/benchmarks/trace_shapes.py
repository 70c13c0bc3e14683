"""Builds long traces in the shapes that harnesses give their histories.

The exchanges are written directly, with rough token counts, since a real run of thousands of steps takes minutes.
"""

import io
import json
import random
from functools import cache
from typing import NamedTuple

import PIL.Image
from msgspec.structs import replace

from simdesk.core.computer.actions import Click
from simdesk.core.computer.geometry import Point, Size
from simdesk.core.images.store import ImageIdentity
from simdesk.core.llm.conversation import CacheMarker, Call, Message, Reply, Request, Result, Text, Tool
from simdesk.core.llm.exchange import Asked, Exchange, PrefixRewrite, Usage
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.core.scenario.spec import Scenario
from simdesk.core.trace.events import Ending, FaultInjected, InputEvent, ScreenshotEvent, Trace
from simdesk.core.trace.history import count_kept

TASK = "Click on everything."
SCREEN = Size(320, 240)
TOOL = {"type": "computer_20250124", "name": "computer", "display_width_px": 320, "display_height_px": 240}
TOKENS_PER_MESSAGE = 80
KEPT_TURNS = 5


class Shape(NamedTuple):
    prune_every: int = 0
    """At every so many steps, all turns but the last few are pruned. With 0, none is."""
    prunes_only_images: bool = False
    has_marker: bool = False
    is_chained: bool = False
    """Whether the requests use `previous_response_id`. A trace holds the history that it stands for."""
    noisy_rows: int = 6
    """Each row of noise adds 1 kB to a screenshot."""
    has_images: bool = True
    fails: bool = False
    """Whether every step has a fault, a misplaced click and an out-of-date screenshot."""


SHAPES = {
    "whole history": Shape(),
    "moving cache marker": Shape(has_marker=True),
    "previous_response_id": Shape(is_chained=True),
    "no screenshots": Shape(has_images=False),
    "sliding window": Shape(prune_every=1),
    "turns pruned in batches": Shape(prune_every=10),
    "images pruned in batches": Shape(prune_every=25, prunes_only_images=True),
    "heavy screenshots": Shape(prune_every=10, noisy_rows=64),
    "a failure at every step": Shape(fails=True),
}


def shaped_trace(shape, steps):
    trace = Trace(Case(scenario=Scenario(name="long", task=TASK, screen=SCREEN)), ending=Ending("finished", score=1))
    messages, previous, screen = [Message("user", (Text(TASK),))], None, _take_screenshot(trace, 0, shape)
    for number in range(1, steps + 1):
        if shape.prune_every and number % shape.prune_every == 0:
            _prune(messages, shape)
        at = Point(20 + number % 250, 100)
        call = Call(f"call_{number}", "computer", json.dumps({"action": "left_click", "coordinate": at}))
        exchange = _exchange(number, _request(number, tuple(messages), shape), previous)
        reply = Reply((call,), "call")
        previous = replace(exchange, reply=reply, asked=(Asked(call.id, (Click(at),)),))
        trace.events += [previous, InputEvent(number, Click(Point(at.x + 20, at.y) if shape.fails else at))]
        if shape.fails:
            trace.events.append(FaultInjected.of(number, parse_fault(f"warning@{number}")))
        old_screen, screen = screen, _take_screenshot(trace, number, shape)
        result = Result(call.id, (Text(f"clicked at {at}"), *(old_screen if shape.fails else screen)))
        messages += [Message("assistant", reply.blocks), Message("user", (result,))]
    return trace


def _take_screenshot(trace, number, shape):
    """Adds a new frame to the trace, and returns it as a list of at most one image."""
    if not shape.has_images:
        return []
    # Decoders ignore what follows a PNG's end, so the number makes a new file without the time to encode one.
    image = trace.images.add(_noisy_png(shape.noisy_rows) + str(number).encode())
    trace.images.identities[image.key] = ImageIdentity(pixels=image.key)
    trace.events.append(ScreenshotEvent(number, image, SCREEN.rect))
    return [image]


@cache
def _noisy_png(rows):
    noise = PIL.Image.frombytes("RGB", (SCREEN.width, rows), random.Random(0).randbytes(3 * SCREEN.width * rows))
    picture = PIL.Image.new("RGB", SCREEN)
    picture.paste(noise)
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _prune(messages, shape):
    end = len(messages) - 2 * KEPT_TURNS
    if not shape.prunes_only_images:
        del messages[1 : max(1, end)]
        return
    for index in range(max(2, end - 1 - 2 * shape.prune_every), end, 2):
        (result,) = messages[index].blocks
        messages[index] = Message("user", (replace(result, content=result.content[:1]),))


def _request(number, messages, shape):
    tools = (Tool("computer", TOOL["type"], json.dumps(TOOL)),)
    if shape.is_chained:
        tools = (Tool("computer", "computer", '{"type":"computer"}'),)
        return Request("responses", "gpt-5.4", messages, tools, options={"previous_response_id": f"resp_{number - 1}"})
    markers = (CacheMarker(len(messages), seconds=300),) if shape.has_marker else ()
    return Request("anthropic", "claude-sonnet-4-5", messages, tools, markers=markers)


def _exchange(number, request, previous):
    """Each message has one block, and the one tool comes before them."""
    earlier = previous.request.messages if previous else ()
    kept = count_kept(earlier, request.messages)
    rewritten_tokens = TOKENS_PER_MESSAGE * (len(earlier) - kept)
    rewrite = PrefixRewrite(number - 1, 1 + kept, False, rewritten_tokens, dollars=0.001) if rewritten_tokens else None
    read, written = TOKENS_PER_MESSAGE * kept, TOKENS_PER_MESSAGE * (len(request.messages) - kept)
    return Exchange(
        number,
        number,
        request,
        conversation=1,
        dialect=request.tools[0].kind,
        space=SCREEN,
        usage=Usage(read=read, written=written, output=40, dollars=0.002),
        rewrite=rewrite,
        needs_markers=bool(request.markers),
    )
