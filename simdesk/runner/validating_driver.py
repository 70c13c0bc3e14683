"""Provides the driver for the user's Python harness, which checks the types of the arguments that it is given.

A value of the wrong type would otherwise go into the trace, which could then not be saved or opened.
"""

from dataclasses import dataclass
from typing import Any

import msgspec
from simdesk_fakes.branches import untraced
from simdesk_fakes.callers import current_stack
from simdesk_fakes.client import array_to_builtins

from simdesk.core.computer.actions import Input, Wait, with_canonical_keys
from simdesk.core.computer.driver import APPLIED, Operate, Receipt
from simdesk.core.io.number_limits import MAX_DIGITS_IN_CALL, reject_huge_integers
from simdesk.simulation.call_sites import CallSites
from simdesk.simulation.traced_driver import TracedDriver


@dataclass(frozen=True)
class ValidatingDriver(TracedDriver):
    """A `TracedDriver` that converts each argument to its declared type, and raises `ValueError` if it cannot.

    It also notes which line of the harness makes each call.
    """

    call_sites: CallSites

    @untraced
    def act(self, action: Input | Operate | Wait, window: str = "", background: bool = False) -> Receipt:
        action = _validated(action, Input | Operate | Wait)
        with self.call_sites.called_from(current_stack()):
            if isinstance(action, Wait):
                super().wait(action.seconds)
                return APPLIED
            return super().act(with_canonical_keys(action), _validated(window, str), bool(background))

    @untraced
    def screenshot(self) -> bytes:
        with self.call_sites.called_from(current_stack()):
            return super().screenshot()

    def wait(self, seconds: float) -> None:
        self.act(Wait(seconds))

    def copy(self, text: str) -> None:
        super().copy(_validated(text, str))


def _validated(value: object, expected_type: Any) -> Any:
    """Converts `value` to `expected_type` as if it had arrived over HTTP.

    The one difference is that a point may have fractions, as scaling produces them. They are rounded.
    """
    try:
        fields = msgspec.to_builtins(value, enc_hook=array_to_builtins)
        if isinstance(fields, dict):
            fields |= {name: [*map(round, point)] for name in ("at", "to") if (point := fields.get(name))}
        return reject_huge_integers(
            msgspec.json.decode(msgspec.json.encode(fields), type=expected_type, strict=False), MAX_DIGITS_IN_CALL
        )
    except (TypeError, ValueError, OverflowError, msgspec.ValidationError) as error:
        raise ValueError(f"the driver cannot take {value!a}: {error}") from None
