"""The variables through which a harness finds simdesk, and without which it finds nothing real."""

import os
from collections.abc import Mapping

from simdesk.world.world import World

DUMMY_KEY = "simdesk-dummy-key"
NOWHERE = "http://127.0.0.1:9"
"""Nothing listens here, should a request that ought to be intercepted ever be sent."""

_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
_BASE_URLS = {
    "SIMDESK_URL": "",
    "ANTHROPIC_BASE_URL": "",
    "OPENAI_BASE_URL": "/v1",
    "GOOGLE_GEMINI_BASE_URL": "",
    # LiteLLM looks at these first.
    "ANTHROPIC_API_BASE": "",
    "OPENAI_API_BASE": "/v1",
}
_WITHHELD = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "AT_SPI_BUS_ADDRESS",
    "ANTHROPIC_AUTH_TOKEN",
)


def environment(own: Mapping[str, str], world: World, url: str) -> dict[str, str]:
    variables = {name: value for name, value in own.items() if name not in _WITHHELD}
    variables |= {name: DUMMY_KEY for name in (*_KEYS, *own) if name.endswith("_API_KEY")}
    variables |= {name: url + path for name, path in _BASE_URLS.items()}
    for name in ("NO_PROXY", "no_proxy"):
        variables[name] = ",".join(filter(None, [own.get(name), "127.0.0.1"]))
    area = world.computer.resolution
    # In UTF-8, even where the locale says otherwise.
    task = os.fsdecode(world.case.scenario.task.encode())
    return variables | {"SIMDESK_TASK": task, "WIDTH": str(area.width), "HEIGHT": str(area.height)}
