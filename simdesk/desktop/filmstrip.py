"""A desktop that is nothing but a log's screenshots, shown at the points where they were taken."""

import io
from collections.abc import Sequence

from PIL import Image

from simdesk.core.actions import Input, Move
from simdesk.core.clock import Clock
from simdesk.core.driver import APPLIED, Operate, Receipt, Tree, refusal
from simdesk.core.geometry import Point, Size
from simdesk.core.primitives import primitives


class Filmstrip:
    def __init__(self, size: Size, opening: bytes, clock: Clock) -> None:
        self.area, self.resolution, self.clock = size.rect, size, clock
        self.pointer: Point = self.area.center
        self.clipboard = ""
        self._showing = opening
        self._coming: list[bytes] = []
        self._awaits_input = False

    def cue(self, screens: Sequence[bytes], after_input: bool) -> None:
        """Show `screens`, one to a screenshot; if `after_input`, not before the harness has acted."""
        if self._coming and not self._awaits_input:
            self._showing = self._coming[-1]
        self._coming, self._awaits_input = list(screens), after_input

    def act(self, action: Input | Operate, window: str = "", background: bool = False) -> Receipt:
        if isinstance(action, Operate) or window:
            return refusal("UNSUPPORTED_CAPABILITY", "a log's screenshots have no windows or nodes")
        self._awaits_input = False
        for event in primitives(action):
            if isinstance(event, Move):
                self.pointer = event.at
        return APPLIED

    def wait(self, seconds: float) -> None:
        self.clock.now += seconds

    def screenshot(self) -> bytes:
        if self._coming and not self._awaits_input:
            self._showing = self._coming.pop(0)
        return self._showing

    def tree(self) -> Tree:
        return Tree([], "thin")


def blank_screen(size: Size, color: str) -> bytes:
    file = io.BytesIO()
    Image.new("RGB", size, color).save(file, "PNG")
    return file.getvalue()
