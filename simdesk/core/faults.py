"""Things that go wrong, each at one call to one port."""

import re
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from simdesk.core.errors import InputError, suggestion

Port = Literal["input", "screenshot", "tree", "request"]

DISMISS = "Not now"
"""The button that closes whatever window a fault opens."""


class Kind(NamedTuple):
    severity: Literal["recoverable", "fatal", "invisible"]
    """Only after recoverable faults must the task still get done."""
    ports: tuple[Port, ...]
    """Where it can strike, the usual place first."""
    in_reply: bool = False
    """It changes what the model says, so a recording holds its effect already."""


_ANYWHERE: tuple[Port, ...] = ("input", "screenshot", "tree")
_OUTAGE = Kind("recoverable", ("request",))
_AWKWARD = _OUTAGE._replace(in_reply=True)
KINDS = {
    "popup": Kind("recoverable", _ANYWHERE),
    "stolen-focus": Kind("recoverable", _ANYWHERE),
    "moved-window": Kind("invisible", _ANYWHERE),
    "stale-node": Kind("recoverable", _ANYWHERE),
    "changed-scale": Kind("invisible", _ANYWHERE),
    "dropped-characters": Kind("invisible", ("input",)),
    "partial-text": Kind("recoverable", ("input",)),
    "lost-key-release": Kind("invisible", ("input",)),
    "no-effect": Kind("invisible", ("input",)),
    "effect-then-timeout": Kind("recoverable", ("input",)),
    "warning": Kind("recoverable", ("input", "screenshot")),
    "failed-screenshot": Kind("recoverable", ("screenshot",)),
    "black-screenshot": Kind("recoverable", ("screenshot",)),
    "old-screenshot": Kind("invisible", ("screenshot",)),
    "thin-tree": Kind("recoverable", ("tree",)),
    "truncated-tree": Kind("recoverable", ("tree",)),
    "late-tree": Kind("invisible", ("tree",)),
    "revoked-permission": Kind("fatal", _ANYWHERE),
    "dead-driver": Kind("fatal", _ANYWHERE),
    "rate-limit": _OUTAGE,
    "rate-limit-no-wait": _OUTAGE,
    "server-error": _OUTAGE,
    "overloaded": _OUTAGE,
    "bad-request": _OUTAGE._replace(severity="fatal"),
    "overflow": _OUTAGE._replace(severity="fatal"),
    "timeout": _OUTAGE,
    "dropped-connection": _OUTAGE,
    "cut": _OUTAGE,
    "early-end": _OUTAGE,
    "stream-error": _OUTAGE,
    "cut-call": _AWKWARD,
    "cut-reasoning": _AWKWARD,
    "empty-reply": _AWKWARD,
    "empty-text": _AWKWARD,
    "several-calls": _AWKWARD,
    "unknown-action": _AWKWARD,
    "missing-argument": _AWKWARD,
    "mistyped-argument": _AWKWARD,
    "off-screen": _AWKWARD,
    "quoted-call": _AWKWARD,
    "safety-check": _AWKWARD,
}


class Fault(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: str
    call: Annotated[int, Meta(ge=1)]
    """Counted from 1 at its port. One that needs something, such as text or a stream, waits for a call that has it."""
    port: Port | None = None
    """None for the kind's usual one."""
    amount: Annotated[int, Meta(ge=0)] | None = None
    """The seconds that a rate limit asks for, the bytes before a cut, or the events before a stream ends."""

    @property
    def at_port(self) -> Port:
        return self.port or KINDS[self.kind].ports[0]

    @property
    def token(self) -> str:
        """Stands in the fault's error message, so that a check can follow it to the model."""
        return f"{self.kind}@{self.at_port}:{self.call}"

    def mistake(self) -> str | None:
        if self.kind not in KINDS:
            return f"unknown fault {self.kind!r}{suggestion(self.kind, KINDS)}"
        if self.at_port not in (ports := KINDS[self.kind].ports):
            return f"{self.kind} strikes only at {' or '.join(ports)}"
        return None


def parse_fault(text: str) -> Fault:
    """`popup@3`, `popup@screenshot:3` or, with an amount, `cut=120@3`."""
    kind, _, place = text.strip().lower().partition("@")
    port, _, call = place.rpartition(":")
    kind, _, amount = kind.partition("=")
    if not re.fullmatch(r"[1-9][0-9]{0,8}", call) or not re.fullmatch(r"[0-9]{0,9}", amount):
        raise InputError(f"a fault is KIND@CALL or KIND@PORT:CALL, such as popup@3, not {text!r}")
    fault = Fault(kind, int(call), port or None, int(amount) if amount else None)  # type: ignore[arg-type]
    if mistake := fault.mistake():
        raise InputError(mistake)
    return fault
