"""A sound harness in the style of an async framework: Pydantic AI, with a function tool for each action.

It drives xdotool, scrot and convert through asyncio subprocesses. Run it with a Python that has
pydantic-ai-slim[anthropic]:

    simdesk run -- python tests/styles/async_framework.py "{task}"
"""

import asyncio
import contextlib
import re
import struct
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient
from pydantic import Field
from pydantic_ai import Agent, AgentRunError, BinaryImage, ModelRetry, TextPart, Tool, ToolFailed, UsageLimits
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

INSTRUCTIONS = "You operate a Linux desktop. Points are pixels of the latest screenshot. When finished, say so briefly."
MAX_SIDE, MAX_PIXELS, MAX_PNG_BYTES = 1366, 1_050_000, 700_000
KEEP_IMAGES, PRUNE_ABOVE = 3, 18
BUTTONS = {"left": 1, "middle": 2, "right": 3, "back": 8, "forward": 9}
WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}
# Each entry is an X keysym, followed by its other spellings.
KEY_SPELLINGS = r"""
    ctrl control ctl; alt option opt; shift; super cmd command win windows meta; Return enter; Escape esc; Tab;
    BackSpace; Delete del; Insert ins; Home; End; Page_Up pgup prior; Page_Down pgdn next; Up arrowup; Down arrowdown;
    Left arrowleft; Right arrowright; Caps_Lock; Num_Lock; Scroll_Lock; Print printscreen prtsc; Pause;
    Menu apps contextmenu; Control_L ctrlleft controlleft; Control_R ctrlright controlright; Shift_L shiftleft;
    Shift_R shiftright; Alt_L altleft; Alt_R altright; Super_L winleft metaleft; Super_R winright metaright;
    space spacebar; exclam !; quotedbl "; numbersign #; dollar $; percent %; ampersand &; apostrophe ' quote;
    parenleft (; parenright ); asterisk *; plus +; comma ,; minus - dash hyphen; period . dot; slash /; colon :;
    semicolon ;; less <; equal = equals; greater >; question ?; at @; bracketleft [; backslash \; bracketright ];
    asciicircum ^; underscore _; grave ` backquote backtick; braceleft {; bar |; braceright }; asciitilde ~ tilde
"""

Pixel = Annotated[int, Field(strict=True, description="Pixels from the screenshot's top left corner")]
Modifiers = tuple[Literal["ctrl", "alt", "shift", "super"], ...]


def fold(name):
    return name if len(name) == 1 else re.sub(r"[_ -]", "", name).lower()


KEYSYMS = {fold(name): entry.split()[0] for entry in re.split(r";\s", KEY_SPELLINGS) for name in entry.split()}
KEYSYMS |= {" ": "space", "\n": "Return", "\t": "Tab"} | {f"f{n}": f"F{n}" for n in range(1, 36)}


def to_chord(keys):
    """Translates a chord such as "Ctrl++" to X keysyms."""
    if not re.fullmatch(r"(\+|[^+]+)(\+(\+|[^+]+))*", keys):
        raise ModelRetry(f"Cannot read {keys!r} as a chord. Join key names with '+', as in ctrl+s.")
    names = [name.strip() or name for name in re.findall(r"(\+|[^+]+)(?:\+|\Z)", keys)]
    # xdotool would add Shift for the capital in "ctrl+A".
    names = [name.lower() if len(name) == 1 and len(names) > 1 else name for name in names]
    keysyms = [KEYSYMS.get(fold(name), name) for name in names]
    if not all(re.fullmatch(r"\w+", keysym) for keysym in keysyms):
        raise ModelRetry(f"{keys!r} holds an unknown key name. Send one chord in each call.")
    return "+".join(keysyms)


async def run(*argv, timeout=30):
    """Returns a program's output. The exit status decides on success, since warnings also go to standard error."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*map(str, argv), stdout=pipe, stderr=pipe)
    except (OSError, ValueError) as error:
        raise ToolFailed(f"Could not start {argv[0]}: {error}") from error
    try:
        output, errors = await asyncio.wait_for(process.communicate(), timeout)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise ToolFailed(f"{argv[0]} timed out after {timeout:.0f} seconds.") from None
    # xdotool skips a key that it does not know, and still exits with 0.
    if process.returncode or b"No such key name" in errors:
        raise ToolFailed(f"{argv[0]} failed (status {process.returncode}): {errors.decode(errors='replace').strip()}")
    return output.decode(errors="replace")


async def release(*command):
    """Releases keys or a button. That is safe to repeat, so it gets a second attempt."""
    try:
        await run("xdotool", *command)
    except ToolFailed:
        await run("xdotool", *command)


class Desktop:
    """Holds the tools, and the sizes of the screen and of its image as of the latest screenshot."""

    screen = image = None
    failed_captures = 0

    async def capture(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "screen.png")
            if self.failed_captures == 4:
                raise AgentRunError("the desktop no longer responds")
            self.failed_captures += 1
            await run("scrot", "-o", path)
            try:
                data = path.read_bytes()
                width, height = struct.unpack(">II", data[16:24])
                scale = min(1, MAX_SIDE / max(width, height), (MAX_PIXELS / (width * height)) ** 0.5)
                size, media_type = (max(1, round(width * scale)), max(1, round(height * scale))), "image/png"
                if scale < 1 or len(data) > MAX_PNG_BYTES:
                    small = path.with_suffix(".jpg")
                    await run("convert", path, "-resize", "{}x{}!".format(*size), "-quality", 90, small)
                    data, media_type = small.read_bytes(), "image/jpeg"
            except (OSError, struct.error, ZeroDivisionError) as error:
                raise ToolFailed(f"The screenshot file is unreadable: {error}") from error
        self.screen, self.image, self.failed_captures = (width, height), size, 0
        return BinaryImage(data, media_type=media_type)

    async def with_screenshot(self, text):
        try:
            return [text, await self.capture()]
        except ToolFailed as error:
            return [text, f"No screenshot is attached, because capturing the screen went wrong: {error.message}"]

    def require_screenshot(self):
        if not self.image:
            raise ModelRetry("The screen's size is not known yet. Take a screenshot first.")

    def goto(self, x, y):
        """Returns the xdotool arguments that move the pointer to a point of the image."""
        self.require_screenshot()
        if not (0 <= x < self.image[0] and 0 <= y < self.image[1]):
            raise ModelRetry("Refused: ({}, {}) is outside the {}x{} screenshot.".format(x, y, *self.image))
        return ["mousemove", *(int((v + 0.5) * s / i) for v, s, i in zip((x, y), self.screen, self.image, strict=True))]

    async def send(self, done, command, modifiers=(), finish=(), on_error=(), timeout=30):
        """Runs an xdotool command with the modifiers held. `finish` and `on_error` are commands that release input."""
        try:
            async with contextlib.AsyncExitStack() as cleanup:
                if modifiers:
                    cleanup.push_async_callback(release, "keyup", "+".join(modifiers))
                    await run("xdotool", "keydown", "+".join(modifiers))
                if finish:
                    cleanup.push_async_callback(release, *finish)
                await run("xdotool", *command, timeout=timeout)
        except ToolFailed as error:
            if on_error:
                with contextlib.suppress(ToolFailed):
                    await release(*on_error)
            raise ToolFailed(f"{error.message}\nSome or all of the input may have arrived. Look first.") from error
        await asyncio.sleep(0.3)  # Lets the application redraw.
        return await self.with_screenshot(done)

    async def click(
        self,
        x: Pixel,
        y: Pixel,
        button: Literal["left", "middle", "right", "back", "forward"] = "left",
        count: Annotated[int, Field(strict=True, ge=1, le=3)] = 1,
        modifiers: Modifiers = (),
    ):
        """Click at a point, `count` times, with the modifier keys held."""
        command = [*self.goto(x, y), "click", "--repeat", count, "--delay", 60, BUTTONS[button]]
        return await self.send("Clicked.", command, modifiers)

    async def move(self, x: Pixel, y: Pixel):
        """Move the pointer to a point."""
        return await self.send("Moved the pointer.", self.goto(x, y))

    async def drag(self, start_x: Pixel, start_y: Pixel, end_x: Pixel, end_y: Pixel, modifiers: Modifiers = ()):
        """Drag from one point to another with the left button."""
        command = [*self.goto(start_x, start_y), "mousedown", 1, *self.goto(end_x, end_y)]
        return await self.send("Dragged.", command, modifiers, finish=["mouseup", 1])

    async def scroll(
        self,
        x: Pixel,
        y: Pixel,
        direction: Literal["up", "down", "left", "right"],
        amount: Annotated[int, Field(strict=True, ge=1, le=200, description="Wheel notches")],
        modifiers: Modifiers = (),
    ):
        """Turn the mouse wheel over a point."""
        command = [*self.goto(x, y), "click", "--repeat", amount, "--delay", 20, WHEEL[direction]]
        return await self.send("Scrolled.", command, modifiers)

    async def type(self, text: str):
        """Type text into whatever has the keyboard focus."""
        return await self.send("Typed the text.", ["type", "--delay", 12, "--", text], timeout=30 + len(text) / 20)

    async def key(self, keys: str, repeat: Annotated[int, Field(strict=True, ge=1, le=200)] = 1):
        """Press one key or chord, such as Return or ctrl+s, `repeat` times."""
        chord = to_chord(keys)
        return await self.send("Pressed.", ["key", "--repeat", repeat, chord], on_error=["keyup", chord])

    async def wait(self, seconds: Annotated[float, Field(strict=True, ge=0, le=120)]):
        """Wait, and then look at the screen."""
        await asyncio.sleep(seconds)
        return await self.with_screenshot("Waited.")

    async def screenshot(self):
        """Take a screenshot."""
        return await self.capture()

    async def cursor_position(self):
        """Report where the pointer is, in pixels of the screenshot."""
        self.require_screenshot()
        if not (found := re.search(r"x:(-?\d+) y:(-?\d+)", await run("xdotool", "getmouselocation"))):
            raise ToolFailed("xdotool failed to report the pointer's position.")
        x, y = (int((int(v) + 0.5) * i / s) for v, s, i in zip(found.groups(), self.screen, self.image, strict=True))
        return f"The pointer is at ({x}, {y})."


class Claude(AnthropicModel):
    async def request(self, *args, **kwargs):
        response = await super().request(*args, **kwargs)
        # The framework would send a paused reply straight back, which the API rejects while its calls lack results.
        return replace(response, state="complete") if response.tool_calls else response


@dataclass
class Supervisor(AbstractCapability):
    """Rejects unfinished replies, stops a reply's calls at the first failure, and prunes old screenshots."""

    call_ids: list = field(default_factory=list)
    succeeded: set = field(default_factory=set)
    rejections: int = 0

    async def process_history(self, ctx, messages):
        parts = [part for message in messages[:-1] if message.kind == "request" for part in message.parts]
        contents = [(p, p.content if isinstance(p.content, list) else [p.content]) for p in parts]
        pictured = [(p, items) for p, items in contents if any(isinstance(item, BinaryImage) for item in items)]
        if len(pictured) > PRUNE_ABOVE:
            for part, items in pictured[:-KEEP_IMAGES]:
                part.content = ["(older screenshot omitted)" if isinstance(i, BinaryImage) else i for i in items]
        return messages

    async def after_model_request(self, ctx, *, request_context, response):
        reason = (response.provider_details or {}).get("finish_reason")
        if reason == "refusal":
            raise AgentRunError("the model refused the task (stop reason: refusal)")
        response.parts = [part for part in response.parts if not isinstance(part, TextPart) or part.content.strip()]
        is_final = reason in ("end_turn", "stop_sequence")
        if (is_final or reason in ("tool_use", "pause_turn")) if response.tool_calls else (is_final and response.text):
            self.call_ids, self.succeeded = [call.tool_call_id for call in response.tool_calls], set()
            self.rejections = 0
            return response
        self.rejections += 1
        if self.rejections > 3 or reason == "model_context_window_exceeded":
            raise AgentRunError(f"the model's reply was empty or cut short (stop reason: {reason})")
        response.parts = [TextPart(response.text or "(unfinished reply)")]
        raise ModelRetry(f"Your reply was empty or incomplete ({reason}), so none of its calls ran. Send it again.")

    async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
        if not self.succeeded.issuperset(self.call_ids[: self.call_ids.index(call.tool_call_id)]):
            raise ToolFailed("Not run, because an earlier call in the same reply did not succeed.")
        result = await handler(args)
        self.succeeded.add(call.tool_call_id)
        return result


async def limit_retry_wait(response):
    """Keeps the SDK from waiting out a retry-after of over five minutes."""
    with contextlib.suppress(ValueError):
        if float(response.headers.get("retry-after", 0)) > 300:
            response.headers["x-should-retry"] = "false"


async def main(task):
    desktop = Desktop()
    names = ("click", "move", "drag", "scroll", "type", "key", "wait", "screenshot", "cursor_position")
    http_client = DefaultAsyncHttpxClient(event_hooks={"response": [limit_retry_wait]})
    async with AsyncAnthropic(max_retries=6, timeout=180, http_client=http_client) as client:
        agent = Agent(
            Claude("claude-sonnet-4-6", provider=AnthropicProvider(anthropic_client=client)),
            instructions=INSTRUCTIONS,
            tools=[Tool(getattr(desktop, name), sequential=True) for name in names],
            capabilities=[Supervisor()],
            model_settings={"max_tokens": 4096, "anthropic_cache": True, "anthropic_cache_instructions": True},
            retries=50,
        )
        result = await agent.run(await desktop.with_screenshot(task), usage_limits=UsageLimits(request_limit=600))
    print(result.output)


if __name__ == "__main__":
    try:
        asyncio.run(main(sys.argv[1]))
    except AgentRunError as error:
        sys.exit(f"The agent gave up: {error}")
