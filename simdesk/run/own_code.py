"""The user's Python modules: apps that come with scenarios, checks, and a harness that is a function."""

import importlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from types import ModuleType
from typing import Any

from simdesk.core.errors import InputError


@contextmanager
def own_code(apps: Sequence[str], checks: Sequence[str] = ()) -> Iterator[None]:
    """Import the modules, and keep what goes wrong inside them from passing for a fault of simdesk's."""
    kinds = {_imported(module).__file__: "check" for module in checks}
    kinds |= {_imported(module).__file__: "app" for module in apps}
    try:
        yield
    except Exception as error:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if kind := kinds.get(frame.filename):
                cause = f"the {kind} failed: {type(error).__name__}: {error}"
                raise InputError(cause, frame.filename, frame.lineno) from None
        raise


def own_function(name: str) -> Callable[..., Any]:
    """`module:function`"""
    module, _, attribute = name.rpartition(":")
    try:
        function: Callable[..., Any] = attrgetter(attribute)(_imported(module))
    except AttributeError:
        raise InputError(f"has no {attribute!r}", module) from None
    if not callable(function):
        raise InputError(f"{attribute} is not a function", module)
    return function


def _imported(module: str) -> ModuleType:
    if "" not in sys.path:
        sys.path.append("")
    try:
        return importlib.import_module(module.removeprefix("./").removesuffix(".py").replace("/", "."))
    except Exception as error:
        raise InputError(f"cannot be imported: {type(error).__name__}: {error}", module) from None
