"""Applies the faults that are due to each of the model's replies, and to the connection that carries it.

A reply gets at most one fault, unless that is a detour, which brings its own. If those keep the detour's actions from
the harness, and some of them are for the desktop, the model asks for the same actions again in its next reply.
"""

from collections.abc import Callable

from msgspec.structs import replace

from simdesk.core.llm.conversation import Reply, Text
from simdesk.core.llm.exchange import Asked, Exchange
from simdesk.core.llm.http import HttpResponse
from simdesk.core.scenario.faults import Detour, Fault, FaultSchedule
from simdesk.provider.models.model import PROGRESS_SUMMARY, Prompt
from simdesk.provider.models.trust import TrustGuard
from simdesk.simulation.faults import http
from simdesk.simulation.faults.plausibility import is_plausible
from simdesk.simulation.faults.replies import (
    CALL_PRESERVING_FAULTS,
    CALL_SPOILING_FAULTS,
    REPLY_FAULTS,
    apply_reply_fault,
)


class ReplyInjector:
    """`on_reply_lost` is called when a fault keeps the model's latest reply from reaching the harness as it was."""

    def __init__(self, schedule: FaultSchedule, on_reply_lost: Callable[[], None], guard: TrustGuard) -> None:
        self._schedule, self._on_reply_lost, self._guard = schedule, on_reply_lost, guard
        self._prompt: Prompt | None = None
        self._applied: list[Fault] = []
        """The faults that have changed the reply to that prompt."""
        self._meant: tuple[Asked, ...] = ()
        self._detour: Detour | None = None
        """The detour whose actions the latest reply to drive the computer asked for."""
        self._is_detour_spoilt = False

    def inject(self, reply: Reply, prompt: Prompt) -> Reply:
        """Returns the model's reply, as the due faults alter it."""
        self._prompt, self._applied, self._meant = prompt, [], ()
        if prompt.is_side_call:
            if fault := self._schedule.fire_first_due("request", ["poor-summary"]):
                self._applied.append(fault)
            return Reply((Text(PROGRESS_SUMMARY),)) if fault else reply
        if repeated := self._repeat_detour(reply, prompt):
            return repeated
        self._schedule.attach(())
        for fault in self._schedule.due("request", REPLY_FAULTS):
            if altered := self._alter(reply, prompt, fault):
                self._note_applied(fault, reply, prompt)
                return self._with_own_faults(altered, prompt, fault) if isinstance(fault, Detour) else altered
        return reply

    def _alter(self, reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
        altered = apply_reply_fault(reply, prompt, fault)
        # A detour's actions come from the case file, which may be untrusted. Other faults add only simdesk's text.
        return self._guard.filter_detour(altered, prompt) if altered and isinstance(fault, Detour) else altered

    def _note_applied(self, fault: Fault, reply: Reply, prompt: Prompt) -> None:
        """Fires a fault that has altered `reply`."""
        self._schedule.fire(fault)
        if fault.kind in CALL_SPOILING_FAULTS and prompt.dialect and not self._meant:
            self._meant = prompt.dialect.decode(reply)
        if fault.kind not in CALL_PRESERVING_FAULTS:
            self._is_detour_spoilt = fault.kind != "detour"
            self._on_reply_lost()
        self._applied.append(fault)

    def _with_own_faults(self, reply: Reply, prompt: Prompt, detour: Detour) -> Reply:
        self._detour = detour
        self._schedule.attach(detour.faults)
        due = self._schedule.due("request", REPLY_FAULTS)
        for fault in self._schedule.attached:
            if fault in due and (altered := self._alter(reply, prompt, fault)):
                self._note_applied(fault, reply, prompt)
                reply = altered
        return reply

    def _repeat_detour(self, reply: Reply, prompt: Prompt) -> Reply | None:
        detour, self._detour = self._detour, None
        has_desktop_faults = any(fault.effective_port != "request" for fault in self._schedule.attached)
        if not (detour and self._is_detour_spoilt and has_desktop_faults):
            return None
        if repeated := self._alter(reply, prompt, detour):
            self._applied.append(detour)
            self._on_reply_lost()
        return repeated

    def annotate(self, exchange: Exchange) -> Exchange:
        """Adds to an exchange that has just been answered what the faults have done to its reply."""
        if not (prompt := self._prompt) or prompt.number != exchange.number or not self._applied:
            return exchange
        implausible = (fault for fault in self._applied if not is_plausible(fault, prompt))
        chunk_lengths = (fault.amount for fault in self._applied if fault.kind == "reformatted-call")
        return replace(
            exchange,
            meant=self._meant,
            implausible=next((str(fault).partition("@")[0] for fault in implausible), ""),
            chunk_length=next(filter(None, chunk_lengths), 0),
        )

    def break_connection(self, exchange: Exchange) -> tuple[Exchange, HttpResponse] | None:
        """Injects a due connection fault into an answered exchange, and returns what `inject_connection_fault` does."""
        assert exchange.reply
        is_current = self._prompt is not None and self._prompt.number == exchange.number
        prompt = self._prompt if is_current and self._prompt else Prompt(exchange.request, exchange.number, None, None)
        for fault in self._schedule.due("request", http.CONNECTION_FAULTS):
            # If a fault has altered this reply, any other but a detour's own waits for a later one.
            must_wait = is_current and self._applied and fault not in self._schedule.attached
            if not must_wait and http.can_break_connection(fault, exchange.reply, prompt):
                self._schedule.fire(fault)
                if not exchange.aside:
                    self._is_detour_spoilt = True
                    self._on_reply_lost()
                return http.inject_connection_fault(exchange, prompt, fault)
        return None
