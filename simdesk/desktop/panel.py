"""Draws the bars around a device's windows and handles clicks on them.

These are a desktop's task bar, a phone's top and bottom bars, a browser's tab strip and address bar, or a site's
empty footer.
"""

from collections.abc import Callable, Sequence

from simdesk.core.computer.geometry import Rect
from simdesk.core.images import mark
from simdesk.core.scenario.spec import DeviceSpec, WidgetSpec, WindowSpec
from simdesk.desktop.render import glyphs, theme
from simdesk.desktop.render.painter import inset
from simdesk.desktop.widgets.base import CaptionedWidget, PointerEvent, WidgetPainter
from simdesk.desktop.window import Window

_TOP_BAR_HEIGHTS = {"desktop": 0, "phone": 36, "browser": 82, "site": 0}
_TAB_STRIP_HEIGHT = 38
_MARK_MARGIN = 4
"""The space kept free above and left of the frame mark, the small grid that identifies a screenshot."""
_BUTTON_GAP = 6
_MIN_BUTTON_WIDTH = 120
"""A button is narrower than this only if the bar is too full."""


class Panel(Window):
    """A frameless window that holds a device's bars.

    It has a button or tab for each open window. Each is a part of the panel, and its part number is the serial number
    of its window. A click passes that number to `on_select`.
    """

    def __init__(self, device: DeviceSpec, area: Rect, on_select: Callable[[int], None]) -> None:
        address = (WidgetSpec(textbox="Address"),) if device.kind == "browser" else ()
        super().__init__(WindowSpec(title="Task bar", content=address), serial=0, screen=area, framed=False)
        self._device_kind, self._on_select = device.kind, on_select
        self._entries: list[tuple[int, str, bool]] = []
        """The serial and title of each listed window, and whether that window is in front."""
        screen = device.screen.rect
        # The bottom bar is tall enough to hold the frame mark, so that the mark hides no window.
        height = max(theme.PANEL_HEIGHT, area.height - mark.area(area.size).y + _MARK_MARGIN)
        self._bottom_bar = area._replace(y=area.bottom - height, height=height)
        self._buttons_x = min(monitor.x for monitor in device.screens if monitor.bottom == area.bottom)
        """The x at which the buttons start. It is on a monitor, never in the gap below one."""
        self._top_bar = screen._replace(height=_TOP_BAR_HEIGHTS[device.kind])

    @property
    def covered_areas(self) -> list[Rect]:
        return [self._top_bar, self._bottom_bar]

    @property
    def work_area(self) -> Rect:
        """The area that the bars leave free for windows."""
        top = self._screen.y + self._top_bar.height
        return self._screen._replace(y=top, height=self._bottom_bar.y - top)

    def set_listed_windows(self, windows: Sequence[Window], front_window: Window | None) -> None:
        entries = sorted((window.serial, window.window_spec.title, window is front_window) for window in windows)
        if entries != self._entries and self._device_kind != "site":
            self._entries = entries
            self.invalidate()

    def draw(self, painter: WidgetPainter, rect: Rect) -> None:
        bounds = self._top_bar if self._device_kind == "browser" else self._bottom_bar
        node = painter.add_node(self, bounds, "window", self.window_spec.title)
        painter.fill(self._bottom_bar, theme.PANEL)
        painter.fill(self._top_bar, theme.PANEL if self._device_kind == "phone" else theme.TITLE_ACTIVE)
        with painter.nested(self._screen, node):
            if self._device_kind == "browser":
                top_bar = self._top_bar
                strip = top_bar._replace(height=_TAB_STRIP_HEIGHT)
                self._draw_entries(painter, strip, "tab", theme.TITLE_ACTIVE, theme.WINDOW_BACKGROUND, theme.TEXT_COLOR)
                address_bar = Rect(top_bar.x, _TAB_STRIP_HEIGHT, top_bar.width, top_bar.height - _TAB_STRIP_HEIGHT - 1)
                painter.fill(address_bar, theme.WINDOW_BACKGROUND)
                address = self.children[0]
                assert isinstance(address, CaptionedWidget)
                address.draw_control(painter, inset(address_bar, 12, 5))
                return
            title = next((title for _, title, active in self._entries if active), "")
            painter.text(self._top_bar, title, theme.FIELD, size=15, centered=True)
            buttons_end = self._screen.x + mark.area(self._screen.size).x - _MARK_MARGIN
            strip = self._bottom_bar._replace(x=self._buttons_x, width=buttons_end - self._buttons_x)
            self._draw_entries(painter, strip, "button", theme.PANEL_BUTTON, theme.PANEL_ACTIVE, theme.FIELD)

    def _draw_entries(
        self,
        painter: WidgetPainter,
        strip: Rect,
        role: str,
        idle_color: theme.Color,
        active_color: theme.Color,
        text_color: theme.Color,
    ) -> None:
        x = strip.x + _BUTTON_GAP
        max_width = (strip.width - _BUTTON_GAP) // max(1, len(self._entries)) - _BUTTON_GAP
        for serial, title, active in self._entries:
            width = min(max_width, max(_MIN_BUTTON_WIDTH, glyphs.width(title) + 28))
            button = Rect(x, strip.y + 5, width, strip.height - 10)
            painter.add_node(self, button, role, title, part=serial, selected=active)
            painter.box(button, active_color if active else idle_color)
            painter.text(inset(button, 8, 0), title, text_color, centered=True)
            x = button.right + _BUTTON_GAP

    def click(self, event: PointerEvent) -> None:
        self._on_select(event.part)

    def scroll(self, notches: int) -> bool:
        return False
