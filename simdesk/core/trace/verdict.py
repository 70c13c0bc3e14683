"""Defines `Verdict`, the result that a check gives for a trace, and helpers that classify verdicts."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from simdesk.core.computer.geometry import Point

Status = Literal["pass", "inconclusive", "warn", "fail"]
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "inconclusive", "pass")

Defect = tuple[str, str]
"""Identifies a bug across runs, by the id of the check and the cause that it reported."""

NO_GOAL = "there is no goal to judge by"
"""The message of the inconclusive verdict for a run without goals."""
ACCEPTED_SUFFIX = "(accepted in the baseline)"
"""Ends the message of a failure that the baseline has turned into a warning."""
LIBRARY_EVIDENCE = "inside"
"""The label of the evidence that names the line of an installed package, where the source only called that."""
IMPLAUSIBLE_EVIDENCE = "reply"
"""The label of the evidence that names the fault, in a warning that needs a reply which real models do not send."""
_EVIDENCE_WITH_LINES = ("result", "stack", "also")
"""The labels of the evidence that simdesk puts together from several lines. Any other text is shown on one line."""
_NO_AMOUNT = 0.0
_RUN_DETAILS = re.compile(r"\[[^\]]*@[^\]]*\]|\w*\d[\w.,-]*")
"""Matches a fault's token, such as "[popup@input:3]", and any word that contains a digit."""


OTHER_DEVICE = "the harness drives a"
"""The start of the reason for skipping a scenario that is meant for another kind of device."""
NOT_TESTED_CHECK = "run.tested"
"""The check id of the verdict that a run gets if it did not test the harness."""
NOT_DRIVEN, BROKE_EARLY, SKIPPED, UNSUPPORTED = "not driven", "broke early", "skipped", "unsupported"
"""The causes of that verdict.

- `NOT_DRIVEN`: the harness never drove the desktop in a way that simdesk could follow.
- `BROKE_EARLY`: the harness crashed or hung at the model's first action, before it gave any input.
- `SKIPPED`: the scenario needs an interface that the harness lacks.
- `UNSUPPORTED`: the harness needed something that simdesk does not simulate.
"""
SCENARIO_SPECIFIC_CAUSES = (BROKE_EARLY, SKIPPED)
"""The causes that concern only one scenario.

Other scenarios may still test the harness, so these causes count only for a scenario that the user named.
"""


class Miss(Struct, frozen=True, forbid_unknown_fields=True):
    """An action that landed beside its target. Both points are in screen coordinates."""

    aimed: Point
    landed: Point
    scale: Annotated[float, Meta(gt=0)] = 1.0
    """The number of screen pixels in one unit of the model's coordinates."""

    @property
    def offset(self) -> Point:
        return Point(self.landed.x - self.aimed.x, self.landed.y - self.aimed.y)


class Detail(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Distinguishes a defect from others that have the same cause. A baseline saves it with the cause."""

    text: str = ""
    miss: Miss | None = None
    amount: float = _NO_AMOUNT
    """For an exceeded budget, the measured value."""
    after_fault: bool = False
    """Whether a fault has come before the failure. To accept that is not to accept the failure of a plain run."""

    def __post_init__(self) -> None:
        # msgspec omits a default only if it is the very same object, which it is not after a trip between processes.
        if not self.amount:
            force_setattr(self, "amount", _NO_AMOUNT)

    def __str__(self) -> str:
        if self.miss:
            return f"aimed at {self.miss.aimed}, landed at {self.miss.landed}"
        return f"{self.text}: {self.amount:g}" if self.amount else self.text


class Verdict(Struct, frozen=True):
    """One result of a check: a status, a message for the user, and the evidence for it."""

    status: Status
    message: str
    request: int | None = None
    """The number of the first request that shows the problem."""
    evidence: dict[str, str] = {}
    """Lines for the report, by label, such as "was", "now" and "cost"."""
    check: str = ""
    """The id of the check, such as "cache.prefix"."""
    cause: str = ""
    """A text that is the same in every run that shows this defect.

    If a check leaves it empty, it becomes the message without its numbers.
    """
    detail: Detail | None = None
    advice: str = ""
    """What the user should do. It is set only if something that simdesk does not support prevents a judgement."""
    source: str = ""
    """The harness's own line that dispatched the action, sent the request or raised, as "PATH:LINE", if known."""

    @property
    def is_fail_or_warn(self) -> bool:
        return self.status in ("fail", "warn")

    @property
    def defect(self) -> Defect:
        return self.check, self.cause


def without_run_details(text: str) -> str:
    """Replaces the numbers, ids and fault tokens in `text` with "#", since they differ from run to run."""
    # A series such as "#, #, #" then becomes a single "#", so that its length does not matter either.
    return re.sub(r"#([ ,.]+#)+", "#", _RUN_DETAILS.sub("#", text))


def as_accepted(verdict: Verdict) -> Verdict:
    """Turns a failure into a warning that says that the baseline accepts it. Other verdicts are unchanged."""
    if verdict.status != "fail":
        return verdict
    return replace(verdict, status="warn", message=f"{verdict.message} {ACCEPTED_SUFFIX}")


def evidence_rows(verdict: Verdict) -> list[tuple[str, str]]:
    """Returns the evidence as a label and a text for each line of a report."""
    return [
        (label, line)
        for label, text in verdict.evidence.items()
        for line in (text.split("\n") if label in _EVIDENCE_WITH_LINES else [text])
    ]


def is_failure(verdict: Verdict) -> bool:
    """Whether the verdict is a failure, including one that the baseline has turned into a warning."""
    return verdict.status == "fail" or (verdict.status == "warn" and verdict.message.endswith(ACCEPTED_SUFFIX))


def find_not_tested(verdicts: Iterable[Verdict]) -> Verdict | None:
    """Returns the verdict that says that the run did not test the harness, if there is one."""
    return next((verdict for verdict in verdicts if verdict.check == NOT_TESTED_CHECK), None)
