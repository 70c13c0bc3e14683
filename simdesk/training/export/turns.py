"""Decides which of an episode's replies are trained on. These are called turns, and are said to carry loss.

A reply carries no loss if it is not the model's own complete answer to a step of the task.
"""

from collections import Counter

from simdesk.core.llm.conversation import Block, Call, Text, Thinking
from simdesk.core.llm.exchange import Exchange
from simdesk.core.scenario.faults import FAULT_KINDS
from simdesk.core.trace.events import Divergence, FaultInjected, Trace
from simdesk.provider.apis.api import is_compaction

MASK_REASONS = {
    "side_call": "given to a side call",
    "fault": "written by a fault",
    "diverged": "after a replay left its recording",
    "cut": "cut short or lost",
    "empty": "empty",
}
"""The reasons why a reply carries no loss, each with its description. Only the first that applies is counted."""

_FAULTS_WITHOUT_CONTENT = {"empty-text", "safety-check", "reformatted-call"}
"""These faults change a reply, but leave its text and its actions as the model gave them."""
_FAULTS_THAT_WRITE_REPLIES = {
    name for name, kind in FAULT_KINDS.items() if kind.changes_reply
} - _FAULTS_WITHOUT_CONTENT


def trainable_turns(trace: Trace) -> tuple[set[int], Counter[str]]:
    """Returns the request numbers of the replies that carry loss, and a count of the other replies by reason."""
    written_by_faults = _replies_written_by_faults(trace)
    first_diverged = min((event.request for event in trace.of(Divergence)), default=float("inf"))
    # `aside` marks a side call: a request that does not drive the computer, such as one for a summary. In a
    # conversation that uses no computer, every request looks like one. Those replies are kept.
    has_main_calls = not all(exchange.aside for exchange in trace.exchanges)
    turns = set()
    masked = Counter[str]()
    for exchange in trace.exchanges:
        # `lost` is a reply that did not reach the harness in full.
        if not (reply := exchange.reply or exchange.lost):
            continue
        applies = {
            "side_call": exchange.aside and has_main_calls,
            "fault": exchange.number in written_by_faults,
            "diverged": exchange.number >= first_diverged,
            "cut": not exchange.reply or reply.stop in ("length", "refusal"),
            "empty": not any(map(_has_content, reply.blocks)),
        }
        if reason := next(filter(applies.get, MASK_REASONS), None):
            masked[reason] += 1
        else:
            turns.add(exchange.number)
    return turns, masked


def _replies_written_by_faults(trace: Trace) -> set[int]:
    """Returns the request numbers of the replies that a fault wrote. Such a fault follows its exchange in the trace."""
    numbers, latest = set(), 0
    for event in trace.events:
        if isinstance(event, Exchange):
            latest = event.number
        elif isinstance(event, FaultInjected) and event.fault.kind in _FAULTS_THAT_WRITE_REPLIES:
            numbers.add(latest)
    return numbers


def _has_content(block: Block) -> bool:
    if isinstance(block, Text | Thinking):
        return bool(block.text.strip()) and not is_compaction(block)
    return isinstance(block, Call)
