"""The harnesses that ship with simdesk, by name."""

from collections.abc import Mapping
from functools import partial

import msgspec

from simdesk.agent import gui
from simdesk.agent.settings import Settings
from simdesk.core.errors import InputError, suggestion
from simdesk.run.episode import Harness
from simdesk.run.in_process import InProcess

HARNESSES = {"gui": gui.run}


def built_in(name: str, settings: Mapping[str, object]) -> Harness:
    if name not in HARNESSES:
        raise InputError(f"unknown harness {name!r}{suggestion(name, HARNESSES)}; give your own after --")
    for key in settings:
        if key not in Settings.__struct_fields__:
            raise InputError(f"{name} has no setting {key!r}{suggestion(key, Settings.__struct_fields__)}")
    try:
        chosen = msgspec.convert(settings, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting for {name}: {str(error).replace('$.', '')}") from None
    return InProcess(partial(HARNESSES[name], settings=chosen))
