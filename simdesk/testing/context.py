"""Provides `check_context`, a property test for the function with which a harness trims its history."""

import copy
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from simdesk.agents.model_client import MessageRewriter
from simdesk.agents.settings import Api, HarnessSettings
from simdesk.core.errors import InputError, suggestion
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.core.trace.verdict import find_not_tested
from simdesk.fuzz.case_runner import CaseRunner, explore_case, finding_for, findings_in
from simdesk.fuzz.generate import CaseGenerator
from simdesk.fuzz.shrink import Example, shrink
from simdesk.runner.built_in import BuiltInHarness
from simdesk.runner.from_options import open_policy
from simdesk.runner.inbox import inbox_scenario
from simdesk.runner.options import Options
from simdesk.testing.episode import as_iterable, case_path, save_and_describe_failure

_HISTORY_FAULTS = (
    "several-calls",
    "message",
    "interruption",
    "unknown-action",
    "refused-input",
    "failed-screenshot",
    "detour",
)
"""The faults that change the shape of a history. The generated cases use only these."""
_FIXED_CASE_FAULTS = ((), ("message@2", "several-calls@4", "refused-input@6"))
"""The faults of each case that runs before the generated ones."""


def check_context(
    function: MessageRewriter,
    api: Api = "anthropic",
    *,
    steps: int = 30,
    examples: int = 10,
    seed: int = 0,
    ignore: Iterable[str] = (),
) -> None:
    """Asserts that no check fails when `function` rewrites the messages of each request of a built-in harness.

    `function` takes the whole history in the format of `api`, and returns the messages to send. It is tried on
    `examples` cases, whose length `steps` sets. A failing case is shrunk and saved.
    """
    __tracebackhide__ = True
    if api not in get_args(Api):
        raise InputError(f"unknown api {api!r}{suggestion(api, get_args(Api))}")
    options = Options.load({}, None)
    # With context="all", the built-in harness trims nothing itself.
    settings = HarnessSettings(api, context="all")
    harness = BuiltInHarness("gui", settings, lambda messages: list(function(copy.deepcopy(messages))))
    base = Case(scenario=inbox_scenario(steps))
    fixed_cases = (base.with_faults(map(parse_fault, faults)) for faults in _FIXED_CASE_FAULTS)
    options = replace(options, ignore=(*options.ignore, *as_iterable(ignore)))
    path = case_path(Path(options.out), getattr(function, "__qualname__", "context"))
    with (
        open_policy(options) as policy,
        CaseGenerator([base], _HISTORY_FAULTS, seed, examples - len(_FIXED_CASE_FAULTS)) as generator,
    ):
        runner = CaseRunner(harness, policy)
        cases = islice(chain(fixed_cases, iter(generator.draw, None)), examples)
        for outcome in chain.from_iterable(explore_case(runner, case) for case in cases):
            for failure in (verdict for verdict in outcome.problems if verdict.status == "fail"):
                shrunk = shrink(runner, Example.of(outcome, failure))
                # A failure that a rerun does not confirm is passed over.
                if shrunk and (confirmed := finding_for(findings_in(runner, shrunk.case), failure)):
                    raise AssertionError(save_and_describe_failure(confirmed.trace, [confirmed.verdict], path))
            # The built-in harness needs nothing that simdesk lacks, so the function has kept the run from being a test.
            if (untested := find_not_tested(outcome.verdicts)) and (
                confirmed := finding_for(findings_in(runner, outcome.case), untested)
            ):
                raise AssertionError(save_and_describe_failure(confirmed.trace, [confirmed.verdict], path))
