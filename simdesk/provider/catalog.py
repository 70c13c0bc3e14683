"""The limits and prices of each model."""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec


class Profile(msgspec.Struct, frozen=True):
    cache: str
    cache_minimum: int
    input_price: float
    """Dollars for a million tokens."""
    output_price: float
    read_factor: float
    write_factor: float
    image_patch: int = 32
    image_max_side: int = 6000
    image_max_patches: int = 10_000


@cache
def profile_of(model: str) -> Profile:
    entries = tomllib.loads((Path(__file__).parent / "models.toml").read_text("utf-8"))["model"]
    fields = {key: value for entry in entries if re.search(entry["match"], model) for key, value in entry.items()}
    return msgspec.convert(fields, Profile)
