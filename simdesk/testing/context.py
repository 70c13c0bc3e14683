"""A property test for the function with which a harness trims its history."""

import contextlib
import copy
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from simdesk.agent import gui
from simdesk.agent.history import Context
from simdesk.agent.settings import Settings
from simdesk.checks.judging import Policy
from simdesk.core.case import Case
from simdesk.core.faults import parse_fault
from simdesk.fuzz.drawing import drawn
from simdesk.fuzz.inbox import inbox
from simdesk.fuzz.shrink import Finding, investigate
from simdesk.fuzz.trial import Bench, explore
from simdesk.run.in_process import InProcess
from simdesk.run.options import Options
from simdesk.testing.evidence import case_path, complaint

_SHAPING = (
    "several-calls",
    "message",
    "interruption",
    "unknown-action",
    "refused-input",
    "failed-screenshot",
    "detour",
)
"""The faults that change the shape of a history."""
_FIRST_FAULTS = ((), ("message@2", "several-calls@4", "refused-input@6"))
_NEVER = 10**9


def check_context(
    function: Context,
    api: Literal["anthropic", "chat"] = "anthropic",
    *,
    steps: int = 30,
    examples: int = 10,
    seed: int = 0,
    ignore: Iterable[str] = (),
) -> None:
    """Asserts that the built-in harness stays sound when `function` has the say over every request's messages."""
    __tracebackhide__ = True
    settings = Settings(api, keep_images=_NEVER)
    agent = partial(gui.run, settings=settings, context=lambda messages: list(function(copy.deepcopy(messages))))
    bench, base = Bench(InProcess(agent), Policy(tuple(ignore))), Case(scenario=inbox(steps))
    first = (base.with_faults(map(parse_fault, texts)) for texts in _FIRST_FAULTS)
    with contextlib.closing(drawn([base], _SHAPING, seed)) as draws:
        for outcome in chain.from_iterable(explore(bench, case) for case in islice(chain(first, draws), examples)):
            for verdict in (verdict for verdict in outcome.amiss if verdict.status == "fail"):
                if isinstance(found := investigate(bench, outcome.case, verdict), Finding):
                    path = case_path(Path(Options().out), getattr(function, "__qualname__", "context"))
                    raise AssertionError(complaint(found.trace, [found.verdict], path))
