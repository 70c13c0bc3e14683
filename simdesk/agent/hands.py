"""Carries out a model's actions on a driver, translating between its picture and the real screen."""

import base64
import io

from PIL import Image

from simdesk.agent.history import Outcome, ToolCall
from simdesk.core.actions import Input, Locate, Screenshot, Unknown, Wait, map_points, points
from simdesk.core.driver import Driver, DriverError, User
from simdesk.core.geometry import Size, project

_LONG_SIDE, _SHORT_SIDE = 1280, 800
"""Within these no vendor shrinks a picture further, which would throw the coordinates off."""

_BLANK_BYTES_PER_PIXEL = 0.005
_HOPELESS = ("PERMISSION_DENIED", "DEVICE_OFFLINE")


class Hands:
    def __init__(self, driver: Driver, user: User) -> None:
        self.driver, self.user = driver, user
        size = driver.resolution
        ratio = min(1, _LONG_SIDE / max(size), _SHORT_SIDE / min(size))
        self.display = Size(round(size.width * ratio), round(size.height * ratio))

    def run(self, calls: list[ToolCall]) -> tuple[list[Outcome], bool]:
        """An outcome for every call, and whether the user has stopped the agent."""
        outcomes: list[Outcome] = []
        stopped = False
        for call in calls:
            stopped |= self.user.wants_stop()
            if stopped or (outcomes and outcomes[-1].failed):
                cause = "the user stopped the agent" if stopped else "an earlier action failed"
                outcomes.append(Outcome(call.id, f"Not executed, because {cause}.", failed=True))
                continue
            try:
                outcomes.append(self._run(call))
            except DriverError as error:
                if error.code in _HOPELESS:
                    raise
                outcomes.append(Outcome(call.id, f"Error: {error}. Look before you repeat anything.", failed=True))
        return outcomes, self.user.wants_stop() or stopped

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
                    raise DriverError(receipt)
        try:
            return Outcome(call.id, image=self._look())
        except DriverError as error:
            if error.code in _HOPELESS or isinstance(call.action, Screenshot):
                raise
            return Outcome(call.id, f"Done, but the screenshot afterwards failed: {error}")

    def _look(self) -> str:
        png = self.driver.screenshot()
        if _is_blank(png):
            png = self.driver.screenshot()
        picture = Image.open(io.BytesIO(png))
        if picture.size != self.display or picture.format != "PNG":
            file = io.BytesIO()
            picture.convert("RGB").resize(self.display, Image.Resampling.HAMMING).save(file, "PNG", compress_level=1)
            png = file.getvalue()
        return base64.b64encode(png).decode()


def _is_blank(png: bytes) -> bool:
    """Only a picture that compresses to almost nothing is worth decoding to see."""
    picture = Image.open(io.BytesIO(png))
    return len(png) < _BLANK_BYTES_PER_PIXEL * picture.width * picture.height and not picture.convert("RGB").getbbox()
