"""Isolates a harness that runs in simdesk's own process, for as long as its episode lasts.

A seccomp filter cannot be removed, so the process itself gets none. Python's sockets are guarded instead, and only
the processes that the harness starts are filtered.
"""

import contextlib
import importlib.util
import inspect
import multiprocessing.util
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import simdesk_fakes
from simdesk_fakes import sockets

from simdesk.runner.isolation.firewall import Firewall
from simdesk.runner.isolation.rules import LOOPBACK_NETWORKS, PRIVATE_NETWORKS

if TYPE_CHECKING:
    from simdesk_fakes.on_import import PatchTable

_POPEN_PARAMETERS = inspect.signature(subprocess.Popen.__init__)
_PROCESS_STARTERS = (
    (subprocess.Popen, "__init__"),
    (os, "posix_spawn"),
    (os, "posix_spawnp"),
    (multiprocessing.util, "spawnv_passfds"),
)


@contextlib.contextmanager
def patching(table: "PatchTable") -> Iterator[None]:
    """Applies one of the stand-ins' tables of patches within the block, to each of its modules that is installed."""
    with contextlib.ExitStack() as stack:
        for name, patches_for in table.items():
            if name in sys.modules or importlib.util.find_spec(name):
                for owner, attribute, replacement in patches_for(importlib.import_module(name)):
                    stack.enter_context(mock.patch.object(owner, attribute, replacement))
        yield


@contextlib.contextmanager
def guarded_sockets(firewall: Firewall) -> Iterator[None]:
    """Patches the `socket` module so that it asks `firewall` before each lookup and connection."""
    with contextlib.ExitStack() as stack:
        for owner, name, replacement in sockets.replacements(firewall.check_connection):
            stack.enter_context(mock.patch.object(owner, name, replacement))
        yield


@contextlib.contextmanager
def native_clients_proxied(firewall: Firewall) -> Iterator[None]:
    """Sends libcurl, gRPC and other native clients, which bypass Python's sockets, to a proxy that refuses them.

    `os.putenv` does not change `os.environ`, so Python's own clients do not see these variables.
    """
    unproxied_hosts = ["localhost", "127.0.0.1", "::1", *LOOPBACK_NETWORKS, *PRIVATE_NETWORKS]
    unproxied_hosts += [host for host, _ in firewall.rules.allowed_hosts]
    proxy_env = {
        "https_proxy": firewall.url,
        "no_proxy": "*" if firewall.rules.allows_any_host else ",".join(unproxied_hosts),
    }
    proxy_env |= {name.upper(): value for name, value in proxy_env.items()}
    for name, value in proxy_env.items():
        os.putenv(name, value)
    try:
        yield
    finally:
        for name in proxy_env:
            if name in os.environ:
                os.putenv(name, os.environ[name])
            else:
                os.unsetenv(name)


@contextlib.contextmanager
def filtered_children(firewall: Firewall) -> Iterator[None]:
    """Patches the standard ways of starting a process, so that each child runs under the seccomp filter."""

    def filtered(start: Callable[..., Any]) -> Callable[..., Any]:
        return wraps(start)(
            lambda *arguments, **keywords: firewall.start_filtered(partial(start, *arguments, **keywords))
        )

    def system(command: str) -> int:
        """Replaces `os.system`, and returns a wait status as it does."""
        status = subprocess.call(command, shell=True)
        # A wait status has the exit code in its second byte, or else the number of the fatal signal in its first.
        return status << 8 if status >= 0 else -status

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(os, "system", system))
        for owner, name in _PROCESS_STARTERS:
            stack.enter_context(mock.patch.object(owner, name, filtered(getattr(owner, name))))
        yield


@contextlib.contextmanager
def children_with_episode_env(original_env: Mapping[str, str], stand_in_folder: Path) -> Iterator[None]:
    """Patches `subprocess.Popen` so that each child gets this episode's environment and stand-ins.

    `original_env` is the environment from before the episode.
    """
    episode_env = dict(os.environ)
    real_init = subprocess.Popen.__init__

    @wraps(real_init)
    def start_process(*arguments: Any, **keywords: Any) -> None:
        bound = _POPEN_PARAMETERS.bind(*arguments, **keywords)
        child_env = bound.arguments.get("env")
        argv = bound.arguments["args"]
        bound.arguments["env"] = (
            os.environ
            if child_env is None
            else _with_episode_env(child_env, original_env, episode_env, stand_in_folder)
        )
        if isinstance(argv, list | tuple) and argv and (stand_in := _stand_in_for(argv[0], stand_in_folder)):
            bound.arguments["args"] = [stand_in, *argv[1:]]
        real_init(*bound.args, **bound.kwargs)

    with mock.patch.object(subprocess.Popen, "__init__", start_process):
        yield


def _stand_in_for(program: Any, stand_in_folder: Path) -> Path | None:
    """Returns the stand-in for a program that is given by its absolute path, or None if there is none.

    `convert` is not replaced, since the real one touches no device and can do more than its stand-in.
    """
    path = Path(os.fsdecode(program))
    if path.is_absolute() and path.name in simdesk_fakes.PROGRAMS and path.name != "convert":
        return stand_in_folder / path.name
    return None


def _with_episode_env(
    child_env: Mapping[Any, Any], original_env: Mapping[str, str], episode_env: Mapping[str, str], stand_in_folder: Path
) -> dict[str, str]:
    """Applies this episode's changes to an environment that the harness copied earlier or built by hand."""
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in child_env.items()}
    # An environment that was copied during this episode has the changes already.
    if env.get("SIMDESK_URL") == episode_env["SIMDESK_URL"]:
        return env
    is_from_other_episode = "SIMDESK_URL" in env
    path = env.get("PATH", os.defpath)
    for name in {*original_env, *episode_env}:
        if original_env.get(name) == episode_env.get(name):
            continue
        # Replace a value that is left from another episode, missing or unchanged. Any other is the harness's choice.
        if is_from_other_episode or env.get(name) in (None, original_env.get(name)):
            env.pop(name, None)
            if name in episode_env:
                env[name] = episode_env[name]
    return env | {"PATH": f"{stand_in_folder}{os.pathsep}{path}"}
