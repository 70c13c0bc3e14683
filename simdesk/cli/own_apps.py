"""The Python apps that come with a user's scenarios."""

import importlib
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from simdesk.core.errors import InputError


@contextmanager
def own_apps(modules: Sequence[str]) -> Iterator[None]:
    """Import them, and keep what goes wrong inside them from passing for a fault of simdesk's."""
    if modules and "" not in sys.path:
        sys.path.append("")
    files = [_imported(module) for module in modules]
    try:
        yield
    except Exception as error:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in files:
                cause = f"the app failed: {type(error).__name__}: {error}"
                raise InputError(cause, frame.filename, frame.lineno) from None
        raise


def _imported(module: str) -> str | None:
    try:
        return importlib.import_module(module.removeprefix("./").removesuffix(".py").replace("/", ".")).__file__
    except Exception as error:
        raise InputError(f"cannot be imported: {type(error).__name__}: {error}", module) from None
