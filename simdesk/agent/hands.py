"""Carries out a model's actions on a driver, translating between its picture and the real screen."""

import base64
import io

from PIL import Image

from simdesk.agent.history import Outcome, ToolCall
from simdesk.core.actions import Input, Locate, Screenshot, Unknown, Wait, map_points, points
from simdesk.core.driver import Driver
from simdesk.core.geometry import Size, project

_LONG_SIDE, _SHORT_SIDE = 1280, 800
"""Within these no vendor shrinks a picture further, which would throw the coordinates off."""


class Hands:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        size = driver.area.size
        ratio = min(1, _LONG_SIDE / max(size), _SHORT_SIDE / min(size))
        self.display = Size(round(size.width * ratio), round(size.height * ratio))

    def run(self, calls: list[ToolCall]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for call in calls:
            if outcomes and outcomes[-1].failed:
                outcomes.append(Outcome(call.id, "Not executed, because an earlier action failed.", failed=True))
            else:
                outcomes.append(self._run(call))
        return outcomes

    def _run(self, call: ToolCall) -> Outcome:
        display, area = self.display.rect, self.driver.area
        match call.action:
            case Unknown(reason):
                return Outcome(call.id, f"Error: {reason}. Nothing was done.", failed=True)
            case action if not all(map(display.contains, points(action))):
                return Outcome(call.id, f"Error: that point is off the {self.display} screen.", failed=True)
            case Locate():
                return Outcome(call.id, f"The pointer is at {project(self.driver.pointer, area, display)}.")
            case Wait(seconds):
                self.driver.wait(seconds)
            case Screenshot():
                pass
            case action:
                on_screen = map_points(action, lambda point: project(point, display, area))
                assert isinstance(on_screen, Input)
                receipt = self.driver.act(on_screen)
                if receipt.code:
                    return Outcome(call.id, f"Error {receipt.code}: {receipt.message}", failed=True)
        return Outcome(call.id, image=self._look())

    def _look(self) -> str:
        png = self.driver.screenshot()
        picture = Image.open(io.BytesIO(png))
        if picture.size != self.display or picture.format != "PNG":
            file = io.BytesIO()
            picture.convert("RGB").resize(self.display, Image.Resampling.HAMMING).save(file, "PNG", compress_level=1)
            png = file.getvalue()
        return base64.b64encode(png).decode()
