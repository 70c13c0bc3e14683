"""The limits and prices of each model: dated data, with the user's own entries laid over it."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from simdesk.core.errors import InputError

Entry = Mapping[str, Any]


class Profile(msgspec.Struct, frozen=True, kw_only=True, cache_hash=True, forbid_unknown_fields=True):
    vendor: str
    cache: str
    cache_minimum: int
    input_price: float
    """Dollars for a million tokens."""
    output_price: float
    read_factor: float
    write_factor: float
    context_window: int
    max_body_bytes: int
    max_images: int
    image_patch: int = 32
    image_max_side: int = 6000
    image_max_patches: int = 10_000
    takes_prefill: bool = True
    refused_tools: tuple[str, ...] = ()
    refused_thinking: tuple[str, ...] = ()
    binds_thinking: bool = False
    """A change to anything before a thinking block makes that block invalid."""
    reasons: bool = False
    """It sends reasoning items unasked."""
    signs_calls: bool = False


@cache
def _bundled() -> list[Entry]:
    return list(tomllib.loads((Path(__file__).parent / "models.toml").read_text("utf-8"))["model"])


class Catalog:
    def __init__(self, overrides: Sequence[Entry] = ()) -> None:
        self._entries = [*_bundled(), *overrides]
        self._profiles: dict[str, Profile] = {}
        for entry in overrides:
            try:
                re.compile(entry["match"])
                _merged([_bundled()[0], entry])
            except (KeyError, TypeError, re.error, msgspec.ValidationError) as error:
                cause = "each entry needs `match`" if isinstance(error, KeyError) else str(error).replace("$.", "")
                raise InputError(cause, "models") from None

    def __getitem__(self, model: str) -> Profile:
        if model not in self._profiles:
            matching = [entry for entry in self._entries if re.search(entry["match"], model, re.IGNORECASE)]
            self._profiles[model] = _merged(matching)
        return self._profiles[model]


def _merged(entries: Sequence[Entry]) -> Profile:
    fields = {key: value for entry in entries for key, value in entry.items() if key not in ("match", "source", "date")}
    return msgspec.convert(fields, Profile)
