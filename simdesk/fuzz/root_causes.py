"""Decides which verdicts of a campaign have one root cause, and so make one finding.

Verdicts with the same defect always do. Those with different defects do if a single change to the harness would mend
them all, as far as their sources and causes show that:

- crashes at the same line, whatever the exception
- actions that one line alters in the same way, such as clicks and scrolls that both lose their modifier keys
- actions of any type that are dropped without a word to the model
- offered actions that are refused
- an empty reply and a truncated one that are both taken for the final answer
- a stop that is ignored both between replies and within one
- requests that pass the vendor's limits on both images and bytes, with a history that only grows
"""

from collections.abc import Hashable

from simdesk.checks import causes
from simdesk.checks.sources import is_raised_at_source
from simdesk.core.trace.verdict import LIBRARY_EVIDENCE, NOT_TESTED_CHECK, Verdict, without_run_details

_UNCHECKED_REPLY_CAUSES = (causes.FINISHED_AT_EMPTY_REPLY, causes.FINISHED_AT_TRUNCATED_REPLY)
_OVERSIZED_HISTORY_CAUSES = ("size: too many images", "size: the request is too large")


def root_cause(verdict: Verdict) -> Hashable:
    """Returns a value that is equal for verdicts with the same root cause."""
    if verdict.check == NOT_TESTED_CHECK:
        return without_run_details(verdict.message)
    if is_raised_at_source(verdict):
        return "crash", _site(verdict)
    if verdict.cause.startswith(causes.ACTION_DROPPED):
        return "dropped action"
    if verdict.cause.startswith(causes.OFFERED_ACTION_REFUSED):
        return "refused action"
    if verdict.cause in _UNCHECKED_REPLY_CAUSES:
        return "unchecked reply"
    if verdict.cause in (causes.ACTS_AFTER_STOP, causes.FINISHES_BATCH_AFTER_STOP):
        return "ignored stop"
    if verdict.check == "request.valid" and verdict.cause.startswith(_OVERSIZED_HISTORY_CAUSES):
        return "oversized history"
    # The detail of an altered action lists the fields that differ, which are the same only for one kind of mistake.
    change = verdict.detail.text if verdict.detail and verdict.cause.startswith(causes.ACTION_ALTERED) else ""
    if change.startswith("changes "):
        return "alteration", _site(verdict), change
    return verdict.defect


def is_same_problem(one: Verdict, other: Verdict) -> bool:
    """Whether two verdicts have the same defect, status and root cause."""
    return (one.defect, one.status, root_cause(one)) == (other.defect, other.status, root_cause(other))


def _site(verdict: Verdict) -> Hashable:
    return verdict.source, verdict.evidence.get(LIBRARY_EVIDENCE)
