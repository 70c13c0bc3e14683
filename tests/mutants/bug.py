"""Defines the `@bug` decorator, which registers a mutant: a harness with one planted bug.

The decorator records which verdict the bug must get, and a case that exposes it. The fuzzer is told neither.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from simdesk.core.computer.geometry import Size
from simdesk.core.scenario.case import Budget, Case, CaseSettings
from simdesk.core.scenario.faults import Detour, parse_fault
from simdesk.core.scenario.file import load_scenario
from simdesk.runner.inbox import inbox_scenario

MUTANTS = []


@dataclass(frozen=True)
class bug:
    """A class decorator that adds a harness to `MUTANTS`, and stores this description as its `bug` attribute."""

    check: str
    """The check that must report the bug."""
    phrase: str
    """A part of the verdict's message or cause."""
    report: str = ""
    """A public report of such a bug, as a path on GitHub."""
    status: str = "fail"
    faults: str = ""
    """The faults that expose the bug, as `--fault` values separated by spaces."""
    detours: tuple = ()
    """Extra actions that the model asks for at its second request. A tuple holds the actions of one reply."""
    detour_faults: str = ""
    """The faults that strike the detours' own replies."""
    scenario: str | int = 2
    """The name of a bundled scenario, or the length of an inbox scenario."""
    screen: tuple = ()
    budget: Budget = field(default_factory=Budget)

    def __call__(self, mutant):
        mutant.bug = self
        MUTANTS.append(mutant)
        return mutant

    def case(self):
        """Returns a case that exposes the bug."""
        scenario = inbox_scenario(self.scenario) if isinstance(self.scenario, int) else load_scenario(self.scenario)
        if self.screen:
            scenario = replace(scenario, screen=Size(*self.screen))
        replies = [detour if isinstance(detour, tuple) else (detour,) for detour in self.detours]
        own_faults = tuple(map(parse_fault, self.detour_faults.split()))
        detours = [Detour("detour", 2, actions=actions, faults=own_faults) for actions in replies]
        case = Case(scenario=scenario, settings=CaseSettings(budget=self.budget))
        return case.with_faults([*map(parse_fault, self.faults.split()), *detours])
