"""Harnesses with one bug each, by the family of the check that must notice it."""

from tests.mutants.broken import action, cache, context, feedback, liveness, request, retry, user  # noqa: F401
from tests.mutants.bug import MUTANTS

__all__ = ["MUTANTS"]
