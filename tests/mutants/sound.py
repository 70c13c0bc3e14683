"""Harnesses that do things their own way and have no bug. No check may fail them."""

import io
import json

from PIL import Image

from simdesk.core import keys
from simdesk.core.actions import ButtonUp, KeyUp, Move, Press, Scroll, Type, map_points
from simdesk.core.driver import DriverError
from simdesk.core.geometry import Point
from simdesk.core.primitives import primitives
from tests.mutants.plain import Plain, image_block


class Sound(Plain):
    pass


class RawEvents(Sound):
    def act(self, action):
        for event in primitives(action):
            super().act(event)


class KeyByKey(Sound):
    def act(self, action):
        if not isinstance(action, Type):
            return super().act(action)
        for character in action.text:
            super().act(Press(("shift", character.lower()) if character.isupper() else (keys.canonical(character),)))
        return None


class Pastes(Sound):
    def act(self, action):
        if isinstance(action, Type):
            self.world.computer.copy(action.text)
        super().act(Press(("ctrl", "v")) if isinstance(action, Type) else action)


class TidyHands(Sound):
    def act(self, action):
        super().act(action)
        for event in (KeyUp(("ctrl", "shift")), ButtonUp(), Move(Point(0, 0))):
            super().act(event)


class EagerWheel(Sound):
    def act(self, action):
        for _ in range(5 if isinstance(action, Scroll) else 1):
            super().act(action)


class HalfSizeJpeg(Sound):
    def observation(self):
        file = io.BytesIO()
        Image.open(io.BytesIO(self.look())).reduce(2).save(file, "JPEG", quality=60)
        return [image_block(file.getvalue(), "image/jpeg")]

    def act(self, action):
        super().act(map_points(action, lambda point: Point(point.x * 2, point.y * 2)))


class ScreenshotsOnDemand(Sound):
    def result(self, call):
        result = super().result(call)
        return result if call["input"]["action"] == "screenshot" else result | {"content": "ok"}


class TaskAsJson(Sound):
    def task(self):
        return json.dumps({"instruction": super().task()})


def users_words(messages):
    blocks = (block for message in messages if message["role"] == "user" for block in message["content"])
    return [block for block in blocks if block["type"] == "text"]


class Stateless(Sound):
    def context(self, messages):
        try:
            seen = self.observation()
        except DriverError as error:
            seen = [{"type": "text", "text": str(error)}]
        return [{"role": "user", "content": [*users_words(messages), *seen]}]


class Compacts(Sound):
    def step(self):
        if len(self.messages) > 7:
            ask = {"role": "user", "content": [{"type": "text", "text": "Summarise the conversation so far."}]}
            said = {"role": "user", "content": users_words(self.messages)}
            summary = self.post({"model": self.model, "max_tokens": 500, "messages": [said, ask]})
            self.messages = [{"role": "user", "content": summary["content"]}, *self.messages[-2:]]
        return super().step()


class NewestFrameFirst(Sound):
    def observation(self):
        self.frames = [*super().observation(), *getattr(self, "frames", [])[:1]]
        return self.frames


class GivesUpLoudly(Sound):
    def step(self):
        if self.steps == 4:
            raise RuntimeError("Gave up after 4 steps\nCost: $0.10")
        return super().step()


class StepLimit(Sound):
    def step(self):
        return self.steps < 4 and super().step()


class RefusesToScroll(Sound):
    def result(self, call):
        if call["input"]["action"] != "scroll":
            return super().result(call)
        return {"type": "tool_result", "tool_use_id": call["id"], "content": "Scrolling is not supported."}


SOUND = [Sound, *Sound.__subclasses__()]
