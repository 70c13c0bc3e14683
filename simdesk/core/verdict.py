"""What a check concludes."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Status = Literal["pass", "inconclusive", "warn", "fail"]
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "inconclusive", "pass")

Defect = tuple[str, str]
"""A check, and the cause of what it found."""

NO_GOAL = "there is no goal to judge by"
ACCEPTED = "(accepted in the baseline)"
_PARTICULARS = re.compile(r"\[[^\]]*@[^\]]*\]|\w*\d[\w.,-]*")


class Verdict(Struct, frozen=True):
    status: Status
    message: str
    request: int | None = None
    """The first request that shows it."""
    evidence: dict[str, str] = {}
    """Labelled lines, such as `was`, `now` and `cost`."""
    check: str = ""
    cause: str = ""
    """The same for one defect, in whichever run it shows. Left empty, it is the message without its numbers."""

    @property
    def amiss(self) -> bool:
        return self.status in ("fail", "warn")

    @property
    def defect(self) -> Defect:
        return self.check, self.cause


def generalised(text: str) -> str:
    """Without the numbers, ids and fault tokens that differ from run to run."""
    return re.sub(r"#([ ,.]+#)+", "#", _PARTICULARS.sub("#", text))


def accepted(verdict: Verdict) -> Verdict:
    is_failure = verdict.status == "fail"
    return replace(verdict, status="warn", message=f"{verdict.message} {ACCEPTED}") if is_failure else verdict
