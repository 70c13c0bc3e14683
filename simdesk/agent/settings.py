"""What can be set on the `gui` harness."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Api = Literal["anthropic", "chat"]
Positive = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    api: Api = "anthropic"
    model: str = ""
    """Empty for the API's usual one."""
    stream: bool = False
    keep_images: Positive = 5
    prune_batch: Positive = 10
    """Old screenshots go this many at a time, since each cut costs the cache all that follows it."""
    max_steps: Positive = 10_000
