"""Hypothesis strategies for your own `@given` tests."""

from simdesk.fuzz.strategies import actions, cases, faults

__all__ = ["actions", "cases", "faults"]
