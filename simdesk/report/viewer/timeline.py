"""Summarises each step as one row of the viewer's timeline."""

from typing import NamedTuple

from simdesk.core.llm.conversation import Call, Message, texts_in
from simdesk.core.llm.descriptions import describe_actions
from simdesk.core.llm.exchange import Exchange
from simdesk.core.text import excerpt
from simdesk.core.trace.events import (
    Consent,
    Divergence,
    FaultInjected,
    InputEvent,
    Trace,
    Unsupported,
    UserMessage,
    UserStop,
)
from simdesk.report.viewer.lines import SIGNS, Line, escape_controls
from simdesk.report.viewer.steps import TimelineStep


class TimelineRow(NamedTuple):
    name: str
    signs: list[Line]
    """The entries of `SIGNS` that apply to the step, such as `F` for a failure."""
    summary: str


def timeline_row(step: TimelineStep, trace: Trace) -> TimelineRow:
    if step.exchange:
        summary = _summarise_exchange(step.exchange)
    else:
        summary = trace.case.scenario.task if step.name == "start" else trace.ending.kind
    return TimelineRow(step.name, _signs(step), escape_controls(excerpt(" ".join(summary.split()))))


def _signs(step: TimelineStep) -> list[Line]:
    exchange = step.exchange
    statuses = {verdict.status for verdict in step.verdicts}
    request_failed = exchange and (exchange.rejection or exchange.failed)
    applies = {
        "failure": "fail" in statuses,
        "warning": statuses == {"warn"},
        "fault": step.of(FaultInjected),
        "error": request_failed or any(event.receipt.code for event in step.of(InputEvent)),
        "user": any(isinstance(event, UserMessage | UserStop | Consent) for event in step.events),
        "break": exchange and exchange.breaks_prefix,
        "unsupported": any(isinstance(event, Divergence | Unsupported) for event in step.events),
    }
    return [sign for name, sign in SIGNS.items() if applies[name]]


def _summarise_exchange(exchange: Exchange) -> str:
    """Returns the error, or else the reply's actions, its other calls or its text."""
    if error := exchange.rejection or exchange.injected:
        return f"{'rejected' if exchange.rejection else 'error'}: {error.message}"
    if not exchange.reply:
        return "reply lost" if exchange.lost else "no reply"
    blocks = exchange.reply.blocks
    # The names of one MCP server's tools all start with the same `mcp__server__`, which is left out.
    calls = ", ".join(
        f"{block.name.rpartition('__')[2]} {block.arguments}" for block in blocks if isinstance(block, Call)
    )
    text = " ".join(texts_in([Message("assistant", blocks)]))
    # The timeline is narrow, so the usual button is not named.
    actions = describe_actions(exchange.actions).replace("left click at", "click") if exchange.actions else ""
    summary = actions or calls or text or "empty reply"
    return f"{exchange.role_name}: {summary}" if exchange.aside else summary
