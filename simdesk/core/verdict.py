"""What a check concludes."""

from typing import Literal

from msgspec import Struct

Status = Literal["pass", "inconclusive", "warn", "fail"]


class Verdict(Struct, frozen=True):
    status: Status
    message: str
    request: int | None = None
    """The first request that shows it."""
    evidence: dict[str, str] = {}
    """Labelled lines, such as `was`, `now` and `cost`."""
    check: str = ""


NO_GOAL = "there is no goal to judge by"
