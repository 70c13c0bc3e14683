"""Manages the windows of one device: which are open, where they are, how they stack and which one is active."""

from collections.abc import Iterator

from msgspec.structs import replace

from simdesk.core.computer.geometry import Point, Rect, Size
from simdesk.core.scenario.inventory import Inventory
from simdesk.core.scenario.match import Match
from simdesk.core.scenario.snapshot import WindowState
from simdesk.core.scenario.spec import DeviceSpec, WindowSpec
from simdesk.desktop.captured_window import CapturedWindow
from simdesk.desktop.panel import Panel
from simdesk.desktop.render import theme
from simdesk.desktop.render.sprite import Sprite
from simdesk.desktop.widgets.base import WHOLE_WIDGET, HitRegion, clamp
from simdesk.desktop.window import Window

_DEFAULT_WIDTHS = {"normal": 520, "dialog": 380, "notice": 320}
_APP_WINDOW_KINDS = ("normal", "dialog")
_CASCADE_OFFSET = 32
"""How far right and down each new window opens from the one before."""


class WindowManager:
    """Holds a device's open windows, its panel (the task bar or tab strip) and its clipboard."""

    def __init__(self, device: DeviceSpec) -> None:
        self._lay_out_screens(device)
        self.windows: list[Window] = []
        """The open windows, from bottom to top. The panel is not among them."""
        self.last_serial = 0
        """The highest serial number that has been given out."""
        self.clipboard = ""
        self.is_rotated = False

    def _lay_out_screens(self, device: DeviceSpec) -> None:
        self.device_spec = device
        self.monitors, self.area = device.screens, device.area
        self.panel = Panel(device, self.area, self._select_from_panel)
        self._backdrop = [Sprite(self.area, self.area, theme.OFF_SCREEN, None)]
        self._backdrop += [Sprite(monitor, monitor, theme.WALLPAPER, None) for monitor in self.monitors]

    # Queries.

    @property
    def lock_screen(self) -> Window | None:
        return next((window for window in self.windows if window.window_spec.kind == "lock"), None)

    @property
    def active_window(self) -> Window | None:
        """The window that receives keyboard input."""
        return next((window for window in (self.panel, *self.windows) if window.active), None)

    def layers(self) -> list[Window]:
        """Returns the windows to draw, from bottom to top. A lock screen hides all the others."""
        if lock := self.lock_screen:
            return [lock]
        notices = [window for window in self.windows if window.window_spec.kind == "notice"]
        return [*(window for window in self.windows if window.window_spec.kind != "notice"), *notices, self.panel]

    def shown_layers(self) -> list[Window]:
        """Like `layers`, without minimised windows, and without the apps or pages behind one that fills the screen."""
        layers = [window for window in self.layers() if not window.minimised]
        filling = [index for index, window in enumerate(layers[:-1]) if window.window_spec.kind == "normal"]
        return layers[filling[-1] :] if filling and self.device_spec.kind != "desktop" else layers

    @property
    def front_window(self) -> Window | None:
        """The topmost window that can receive keyboard input while the screen is not locked."""
        not_minimised = (window for window in reversed(self.windows) if not window.minimised)
        return next(
            (
                window
                for window in not_minimised
                if window.window_spec.kind in _APP_WINDOW_KINDS and not self.blocking_dialog(window)
            ),
            None,
        )

    def find_by_serial(self, serial: int) -> Window | None:
        return next((window for window in self.windows if window.serial == serial), None)

    def find_by_title(self, title: str) -> Window | None:
        return next((window for window in self.windows if window.window_spec.title == title), None)

    def blocking_dialog(self, window: Window) -> Window | None:
        """Returns the modal dialog that blocks `window`, if there is one."""
        # An owner of 0 means none, and must not match the panel, whose serial is also 0.
        return next((dialog for dialog in self.windows if dialog.owner and dialog.owner == window.serial), None)

    def regions(self) -> Iterator[tuple[Window, HitRegion]]:
        """Yields the hit regions of all windows and of the panel, visible or not, each with its window."""
        return ((window, region) for window in (*self.windows, self.panel) for region in window.drawing.regions)

    def window_at(self, point: Point) -> Window | None:
        return next(
            (
                window
                for window in reversed(self.layers())
                if any(rect.contains(point) for rect in window.covered_areas)
            ),
            None,
        )

    def sprites(self) -> list[Sprite]:
        """Returns everything on the screen, in the order in which it is painted."""
        sprites = list(self._backdrop)
        for window in self.layers():
            sprites += window.drawing.sprites
        return sprites

    # Changes.

    def open(self, spec: WindowSpec, opener: Window | None = None) -> Window:
        """Opens a window on top. A dialog blocks `opener`, or else the front window."""
        self.last_serial += 1
        window = self._create_window(spec, self.last_serial)
        window.rect = self._initial_rect(window)
        if spec.kind == "dialog":
            owner = opener if opener and opener.window_spec.kind in _APP_WINDOW_KINDS else self.front_window
            if owner:
                window.owner = owner.serial
        self.windows.append(window)
        self.reconcile()
        return window

    def _create_window(self, spec: WindowSpec, serial: int) -> Window:
        if isinstance(spec.captured, Inventory):
            return CapturedWindow(spec, spec.captured, serial, self.panel.work_area)
        framed = spec.kind == "dialog" or (spec.kind == "normal" and self.device_spec.kind == "desktop")
        return Window(spec, serial, self.area if spec.kind == "lock" else self.panel.work_area, framed)

    def _initial_rect(self, window: Window) -> Rect:
        spec, work_area = window.window_spec, self.panel.work_area
        if spec.kind == "lock":
            return self.area
        if isinstance(spec.captured, Inventory):
            return spec.captured.screen.rect.shifted(*(spec.at or (work_area.x, work_area.y)))
        if spec.kind == "normal" and self.device_spec.kind != "desktop":
            return work_area  # On a phone or in a browser, a window fills the space between the bars.
        width = min(work_area.width, spec.size.width if spec.size else _DEFAULT_WIDTHS[spec.kind])
        size = Size(width, min(work_area.height, spec.size.height if spec.size else window.natural_height(width)))
        primary = work_area.overlap(self.monitors[0]) or work_area
        same_kind_rects = [other.rect for other in self.windows if other.window_spec.kind == spec.kind]
        cascade = _CASCADE_OFFSET * len(same_kind_rects)
        lowest_edge = max((rect.bottom for rect in same_kind_rects), default=primary.y)
        default_positions = {
            "normal": (primary.x + 60 + cascade, primary.y + 40 + cascade),
            "dialog": (primary.center.x - size.width // 2, primary.center.y - size.height // 2),
            "notice": (primary.right - size.width - 12, lowest_edge + 12),
        }
        x, y = spec.at or default_positions[spec.kind]
        # Like a real window manager, keep the window on the screen, whatever the screen's size.
        x = clamp(x, work_area.x, work_area.right - size.width)
        y = clamp(y, work_area.y, work_area.bottom - size.height)
        return Rect(x, y, *size)

    def rotate(self) -> None:
        """Swaps the width and height of the screen, and lays the windows out anew."""
        width, height = self.device_spec.screen
        self._lay_out_screens(replace(self.device_spec, screen=Size(height, width), monitors=()))
        self.is_rotated = not self.is_rotated
        for window in self.windows:
            screen = self.area if window.window_spec.kind == "lock" else self.panel.work_area
            window.move_to_screen(screen, self._initial_rect(window))
        self.reconcile()

    def activate(self, window: Window) -> None:
        """Raises a window and restores it if it is minimised. A dialog that blocks it is raised above it."""
        if window is not self.panel:
            self.windows.remove(window)
            self.windows.append(window)
            self.panel.give_focus(None)
            if window.minimised:
                window.minimised = False
                window.invalidate()
            if dialog := self.blocking_dialog(window):
                self.activate(dialog)
        self.reconcile()

    def _select_from_panel(self, serial: int) -> None:
        """Handles a click on a task bar button or tab. On a desktop, a click on the active one minimises it."""
        if window := self.find_by_serial(serial):
            if window.active and self.device_spec.kind == "desktop":
                window.minimised = True
            else:
                self.activate(window)

    def activate_next(self) -> None:
        """Activates the least recently used window, so that repeated calls visit every window."""
        if bottom_window := next((window for window in self.windows if window.window_spec.kind == "normal"), None):
            self.activate(bottom_window)

    def reconcile(self) -> None:
        """Removes the windows that are marked as closed, decides which window is active, and updates the panel."""
        for closed in [window for window in self.windows if window.closed]:
            self.windows.remove(closed)
            # A dialog that blocked the closed window now blocks that window's own owner, if it had one.
            while orphan := self.blocking_dialog(closed):
                orphan.owner = closed.owner
        front_window = self.front_window
        to_activate = self.lock_screen or (self.panel if self.panel.focused_widget else front_window)
        for window in (*self.windows, self.panel):
            if window.active != (window is to_activate):
                window.active = window is to_activate
                window.invalidate()
                if not window.active:
                    window.close_popups()
        self.panel.set_listed_windows(
            [window for window in self.windows if window.window_spec.kind == "normal"], front_window
        )
        # A browser's address bar, the panel's only child, shows the front window's URL unless it is being edited.
        url = front_window.window_spec.url if front_window else ""
        for address in self.panel.children:
            if not self.panel.focused_widget and address.value != url:
                address.assign(Match(value=url), WHOLE_WIDGET)
                self.panel.invalidate()

    def restore(self, windows: list[WindowState]) -> None:
        """Replaces the open windows with those of a snapshot."""
        self.windows = []
        for state in windows:
            window = self._create_window(state.spec, state.serial)
            window.load_states(state.widgets)
            window.rect = state.rect
            self.windows.append(window)
        self.reconcile()
