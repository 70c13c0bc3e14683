"""Defines harnesses that are unusual but have no bug. They test for false alarms, so no check may fail them."""

import io
import json

from simdesk.core.computer import keys
from simdesk.core.computer.actions import ButtonUp, KeyDown, KeyUp, Move, Press, Scroll, Type
from simdesk.core.computer.driver import DriverError
from simdesk.core.computer.geometry import Point, Size
from simdesk.core.computer.primitives import split_into_primitives
from tests.mutants.plain import Plain, image_block, open_image, tool_result, user_text_blocks
from tests.mutants.variants import AsksBeforeTyping, Compacting, Operator, Streaming, Thinking, Zooming


class Sound(Plain):
    """`Plain`, unchanged. Its direct subclasses in this module are collected in `SOUND`."""


class RawEvents(Sound):
    """Sends each action as separate key, button and pointer events."""

    def act(self, action):
        for event in split_into_primitives(action):
            super().act(event)
            if isinstance(event, KeyDown):
                self.wait(getattr(action, "seconds", 0))


class KeyByKey(Sound):
    """Types a text by pressing one key at a time."""

    def act(self, action):
        if not isinstance(action, Type):
            return super().act(action)
        for character in action.text:
            super().act(Press(("shift", character.lower()) if character.isupper() else (keys.canonical(character),)))
        return None


class Pastes(Sound):
    """Enters text through the clipboard."""

    def act(self, action):
        if isinstance(action, Type):
            self.driver.copy(action.text)
        super().act(Press(("ctrl", "v")) if isinstance(action, Type) else action)


class TidyHands(Sound):
    """Releases the modifiers and the mouse button after each action, and moves the pointer to a corner."""

    def act(self, action):
        super().act(action)
        for event in (KeyUp(("ctrl", "shift")), ButtonUp(), Move(Point(0, 0))):
            super().act(event)


class EagerWheel(Sound):
    """Scrolls five times as far as the model asks."""

    def act(self, action):
        for _ in range(5 if isinstance(action, Scroll) else 1):
            super().act(action)


class HalfSizeJpeg(Sound):
    """Sends screenshots at half size, as JPEG."""

    def fitted(self, size):
        return Size(*(side // 2 for side in super().fitted(size)))

    def observation(self):
        open_image(self.look()).convert("RGB").save(file := io.BytesIO(), "JPEG", quality=60)
        return [image_block(file.getvalue(), "image/jpeg")]


class ScreenshotsOnDemand(Sound):
    """Sends a screenshot only when the model asks for one."""

    def afterwards(self, call):
        return tool_result(call, "ok")


class TaskAsJson(Sound):
    """Wraps the task in JSON."""

    def task(self):
        return json.dumps({"instruction": super().task()})


class Stateless(Sound):
    """Sends no history, but only the user's messages and a new screenshot."""

    def context(self, messages):
        try:
            observation = self.observation()
        except DriverError as error:
            observation = [{"type": "text", "text": str(error)}]
        *earlier, last = user_text_blocks(messages)
        return [{"role": "user", "content": [*earlier, last | {"cache_control": {"type": "ephemeral"}}, *observation]}]


class Compacts(Sound):
    """Replaces its history with a summary every few steps."""

    def step(self):
        if len(self.messages) > 7:
            instruction = {"role": "user", "content": [{"type": "text", "text": "Summarise the conversation so far."}]}
            user_message = {"role": "user", "content": user_text_blocks(self.messages)}
            summary = self.post({"model": self.model, "max_tokens": 500, "messages": [user_message, instruction]})
            self.messages = [{"role": "user", "content": summary["content"]}, *self.messages[-2:]]
        return super().step()


class NewestFrameFirst(Sound):
    """Sends the new screenshot, followed by the previous one."""

    def observation(self):
        self.frames = [*super().observation(), *getattr(self, "frames", [])[:1]]
        return self.frames


class GivesUpLoudly(Sound):
    """Raises an error at its step limit."""

    def step(self):
        if self.steps == 4:
            raise RuntimeError("Gave up after 4 steps\nCost: $0.10")
        return super().step()


class GivesUpAtACutReply(Sound):
    """Raises an error when a reply reaches the token limit."""

    def is_usable(self, reply):
        if reply["stop_reason"] == "max_tokens":
            raise RuntimeError("The model has reached its token limit")
        return super().is_usable(reply)


class StepLimit(Sound):
    """Ends silently after four steps."""

    def step(self):
        return self.steps < 4 and super().step()


class RefusesToScroll(Sound):
    """Tells the model that scrolling is not supported."""

    def result(self, call):
        if call["input"].get("action") != "scroll":
            return super().result(call)
        return tool_result(call, "Scrolling is not supported.")


SOUND = [Sound, *Sound.__subclasses__(), AsksBeforeTyping, Compacting, Operator, Streaming, Thinking, Zooming]
