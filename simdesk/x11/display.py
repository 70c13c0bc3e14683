"""Starts a private X display that shows a world, and takes it all down again."""

import contextlib
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from simdesk.core.driver import Driver
from simdesk.core.errors import SetupError
from simdesk.core.geometry import Size
from simdesk.world.pixels import InPixels
from simdesk.world.world import World
from simdesk.x11.atspi import publishing
from simdesk.x11.proxy import proxying

if TYPE_CHECKING:
    from simdesk.x11.bridge import Bridge

# Without shared memory no file descriptor has to cross the proxy. Without a socket file, none can be left behind.
_XVFB_OPTIONS = ["-noreset", "-nocursor", "-extension", "MIT-SHM", "-nolisten", "unix"]
_NO_COOKIE = struct.pack(">5H", 0, 0, 0, 0, 0)
"""An entry that matches no display. python-xlib fails without an authority file, and warns of an empty one."""


@contextlib.contextmanager
def showing(world: Callable[[], World], on_call: Callable[[], None] = lambda: None) -> Iterator["Bridge"]:
    """`world` gives the one to show, which a reset may replace. `on_call` follows each input or screenshot."""
    if not shutil.which("Xvfb"):
        raise SetupError("--x11 needs Xvfb: sudo apt-get install xvfb")
    try:
        from simdesk.x11.bridge import Bridge
    except ImportError as error:
        raise SetupError(f"--x11 needs the package {error.name}: pip install xcffib") from None
    except OSError:
        raise SetupError("--x11 needs libxcb: sudo apt-get install libxcb1") from None
    with (
        _xvfb(world().computer.resolution) as private,
        contextlib.closing(Bridge(private, world, on_call)) as bridge,
        proxying(private, bridge.vet) as public,
        tempfile.TemporaryDirectory(prefix="simdesk-") as folder,
        _accessibility(world, bridge) as bus,
    ):
        authority = Path(folder, "Xauthority")
        authority.write_bytes(_NO_COOKIE)
        bridge.variables = {"DISPLAY": f":{public}", "XAUTHORITY": str(authority), "XDG_SESSION_TYPE": "x11", **bus}
        yield bridge
    if bridge.failure:
        raise bridge.failure


def _accessibility(world: Callable[[], World], bridge: "Bridge") -> contextlib.AbstractContextManager[dict[str, str]]:
    if not shutil.which("dbus-daemon"):
        # Most harnesses never read the tree, so they are not made to install this.
        print("simdesk: no accessibility tree on X without: sudo apt-get install dbus", file=sys.stderr)
        return contextlib.nullcontext({})

    class Shown:
        """The driver of whichever world is shown."""

        def __getattr__(self, name: str) -> object:
            return getattr(InPixels(world().computer), name)

    def version() -> object:
        return world(), len(world().trace.events), world().clock.now

    @contextlib.contextmanager
    def guard() -> Iterator[None]:
        bridge.last_request = time.monotonic()
        with bridge.settled():
            yield

    return publishing(cast(Driver, Shown()), guard, version)


@contextlib.contextmanager
def _xvfb(size: Size) -> Iterator[int]:
    try:
        from pyvirtualdisplay.abstractdisplay import XStartError, XStartTimeoutError
        from pyvirtualdisplay.display import Display
    except ImportError:
        raise SetupError("--x11 needs the package pyvirtualdisplay: pip install pyvirtualdisplay") from None
    server = Display(backend="xvfb", size=size, color_depth=24, extra_args=_XVFB_OPTIONS, manage_global_env=False)
    try:
        try:
            server.start()
        except (XStartError, XStartTimeoutError) as error:
            raise SetupError(f"Xvfb did not start: {error}") from None
        yield server.display
    finally:
        # Also when Ctrl-C came during the start.
        if server.is_alive():
            server.stop()
