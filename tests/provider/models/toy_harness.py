"""Defines a Chat Completions harness that needs no SDK, for tests of what the model sends."""

import base64
import json
from dataclasses import dataclass

from simdesk.core.llm.http import HttpRequest
from simdesk.core.trace.events import Ending
from simdesk.runner.episode import TrustedHarness, run_case
from simdesk.simulation.limits import EpisodeOver


@dataclass
class ToyHarness:
    schemas: dict
    """The JSON schema of each tool, by its name."""
    act: object
    """A callback that gets each call's name and arguments, and the computer."""
    hear: object = lambda text: None
    """A callback that gets the reasoning, the text and the refusal of each reply."""
    system: str = "Work the computer."
    summarises: bool = False
    """Whether the harness asks for a summary after each step."""
    takes_messages = takes_stops = True

    def run(self, case, trusted=False):
        return run_case(case, TrustedHarness(self) if trusted else self)

    def __call__(self, simulation, launch=None):
        try:
            self._loop(simulation)
        except EpisodeOver:
            return simulation.limits.ending
        return Ending("finished")

    def _loop(self, simulation):
        tools = [
            {"type": "function", "function": {"name": name, "parameters": schema}}
            for name, schema in self.schemas.items()
        ]
        messages = [
            {"role": "system", "content": self.system},
            {"role": "user", "content": simulation.case.scenario.task},
        ]
        while True:
            url = "data:image/png;base64," + base64.b64encode(simulation.computer.screenshot()).decode()
            messages.append({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]})
            messages.append(message := self._ask(simulation, messages, **{"tools": tools} if tools else {}))
            for call in message.get("tool_calls", ()):
                self.act(call["function"]["name"], json.loads(call["function"]["arguments"]), simulation.computer)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": "ok"})
            if self.summarises:
                self._ask(simulation, [messages[1], {"role": "user", "content": "Summarise the conversation so far."}])
            if "tool_calls" not in message:
                return

    def _ask(self, simulation, messages, **fields):
        body = json.dumps({"model": "gpt-5.4", "messages": messages, **fields}).encode()
        response = json.loads(simulation.answer(HttpRequest("POST", "/v1/chat/completions", {}, body)).body)
        message = response["choices"][0]["message"]
        for field in ("reasoning_content", "content", "refusal"):
            self.hear(message.get(field) or "")
        return message
