"""A small sound harness with a seam at every step, for the mutants to break."""

import base64
import copy
import json

from simdesk.agent.on_anthropic import ACTIONS
from simdesk.agent.vocabulary import interpret
from simdesk.core.actions import Input, Wait, map_points
from simdesk.core.driver import DriverError
from simdesk.core.geometry import project
from simdesk.core.http import HttpRequest
from simdesk.core.trace import Ending
from simdesk.world.limits import EpisodeOver

MARKER = {"cache_control": {"type": "ephemeral"}}
HOPELESS = ("PERMISSION_DENIED", "DEVICE_OFFLINE")


class Plain:
    model = "claude-sonnet-4-5"
    scenario = "expense-form"
    takes_messages = takes_stops = True

    def __call__(self, world):
        self.world, self.steps = world, 0
        self.messages = [{"role": "user", "content": [{"type": "text", "text": self.task()}]}]
        try:
            while self.step():
                self.steps += 1
        except EpisodeOver:
            pass
        except (RuntimeError, DriverError) as error:
            return Ending("crashed", "it raised", f"{type(error).__name__}: {error}")
        return Ending("finished")

    def task(self):
        return self.world.case.scenario.task

    def step(self):
        reply = self.post(self.body())
        if self.stopped():
            return False
        results = [self.result(block) for block in reply["content"] if block["type"] == "tool_use"]
        results += [{"type": "text", "text": text} for text in self.heard()]
        self.messages += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}]
        return bool(results)

    def stopped(self):
        return self.world.user.wants_stop()

    def heard(self):
        return self.world.user.messages()

    def body(self):
        screen = self.world.computer.resolution
        tool = {
            "type": "computer_20250124",
            "name": "computer",
            "display_width_px": screen.width,
            "display_height_px": screen.height,
        }
        messages = self.mark(self.context(copy.deepcopy(self.messages)))
        return {"model": self.model, "max_tokens": 1024, "system": self.system(), "tools": [tool], "messages": messages}

    def system(self):
        return "Use the computer."

    def context(self, messages):
        return messages

    def mark(self, messages):
        messages[-1]["content"][-1] |= MARKER
        return messages

    def post(self, body):
        headers = {"anthropic-beta": "computer-use-2025-01-24"}
        for _ in range(3):
            response = self.world.answer(HttpRequest("POST", "/v1/messages", headers, json.dumps(body).encode()))
            if response.status in (400, 413):
                break
            if response.status == 200 and not response.breakage:
                reply = json.loads(response.body)
                reply["content"] = [block for block in reply["content"] if block.get("text") != ""]
                if reply["content"] and reply["stop_reason"] != "max_tokens":
                    return reply
        raise RuntimeError(response.body.decode())

    def result(self, call):
        action = interpret(call["name"], call["input"], "action", ACTIONS)
        result = {"type": "tool_result", "tool_use_id": call["id"]}
        try:
            if isinstance(action, Input):
                self.act(action)
            elif isinstance(action, Wait):
                self.world.computer.wait(action.seconds)
            return result | {"content": self.observation()}
        except DriverError as error:
            if error.code in HOPELESS:
                raise
            return result | {"is_error": True, "content": [{"type": "text", "text": str(error)}]}

    def act(self, action):
        computer = self.world.computer
        receipt = computer.act(map_points(action, lambda at: project(at, computer.resolution.rect, computer.area)))
        if receipt.code:
            raise DriverError(receipt)

    def observation(self):
        return [image_block(self.look())]

    def look(self):
        return self.world.computer.screenshot()


def image_block(data, media_type="image/png"):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()},
    }
