"""Builds a harness's environment variables, which point it at simdesk and hide real credentials and displays."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from simdesk.core.llm import http
from simdesk.runner.isolation.credentials import DUMMY_KEY, dummy_credentials, kept_variables
from simdesk.runner.isolation.rules import PROXY_VARIABLE
from simdesk.simulation.simulation import Simulation

UNREACHABLE_URL = "http://127.0.0.1:9"
"""A base URL at which nothing listens, so that a request which escapes interception fails."""

_API_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
_REMOVED_VARIABLES = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "AT_SPI_BUS_ADDRESS",
    # Without their own variables, libdbus and libwayland look for the user's session here.
    "XDG_RUNTIME_DIR",
    "YDOTOOL_SOCKET",
    "SWAYSOCK",
    "I3SOCK",
    # These would lead a client of adb to another server than the one on ANDROID_ADB_SERVER_PORT.
    "ADB_SERVER_SOCKET",
    "ANDROID_ADB_SERVER_ADDRESS",
    "ANDROID_ADB_SERVER_HOST",
    # These variables hold or lead to a credential, and a dummy value would change how a client signs in.
    "SSH_AUTH_SOCK",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_CUSTOM_HEADERS",
    "ANTHROPIC_AUTH_TOKEN",
    "GOOGLE_GENAI_ACCESS_TOKEN",
)
"""Variables that are removed from the harness's environment."""


def isolated_env(user_env: Mapping[str, str]) -> dict[str, str]:
    """Returns a copy of the user's environment without its credentials, proxies and desktop session."""
    env = {
        name: user_env[name]
        for name in user_env
        if name not in _REMOVED_VARIABLES and not PROXY_VARIABLE.fullmatch(name)
    }
    return env | dummy_credentials(env) | dict.fromkeys(_API_KEY_VARIABLES, DUMMY_KEY) | kept_variables(user_env)


def build_harness_env(user_env: Mapping[str, str], simulation: Simulation, url: str) -> dict[str, str]:
    """Returns the harness's environment: the SDKs' base URLs point to `url`, and the task and screen size are set."""
    env = isolated_env(user_env)
    env |= {"SIMDESK_URL": url} | {name: url + path for name, path in http.BASE_URL_PATHS.items()}
    # Setting one of these variables selects a cloud, so only those that the user has set are pointed at simdesk.
    env |= {name: url for name in http.CLOUD_SELECTING_VARIABLES if user_env.get(name)}
    # This variable names a real host, and the SDK rejects it when a base URL is set too.
    if env.pop("ANTHROPIC_FOUNDRY_RESOURCE", ""):
        env["ANTHROPIC_FOUNDRY_BASE_URL"] = url
    return env | http.no_proxy_env(user_env) | case_variables(simulation)


def case_variables(simulation: Simulation) -> dict[str, str]:
    """Returns the variables that differ from case to case."""
    resolution = simulation.computer.resolution
    # Pass the task in UTF-8, even if the locale has another encoding.
    task = os.fsdecode(simulation.case.scenario.task.encode())
    return {"SIMDESK_TASK": task, "WIDTH": str(resolution.width), "HEIGHT": str(resolution.height)}


_SHEBANG = re.compile(rb"#! ?(?:\S*/env )?(\S*python[\d.]*)\s*\n|#!/bin/sh\n'''exec' ['\"]?([^'\"\n]*/python[\d.]*)")
"""Matches a Python script's first lines. Installers write the second form if the path is long or has a space."""


def with_interpreter(program: str) -> list[str]:
    """Returns `[python, script]` if `program` is a Python script, such as a console script, and else `[program]`."""
    with contextlib.suppress(OSError), Path(path := shutil.which(program) or program).open("rb") as file:
        if shebang := _SHEBANG.match(file.read(4096)):
            return [os.fsdecode(shebang[1] or shebang[2]), path]
    return [program]
