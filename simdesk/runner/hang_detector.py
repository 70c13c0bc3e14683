"""Decides when a harness has hung or run away.

Making calls is not enough to count as progress, since a harness can poll for ever. So three timers run: since the last
activity of any kind, since the last input to the desktop, and since the last model request. Each has its own multiple
of the timeout:

    Timer              Limit in timeouts         Ending
    since activity     1 (2 before any call)     "hung"
    since input        4                         "hung"
    since a request    20                        "runaway"

A request resets all three, and input resets the first two. A wait, a screenshot, a tree or a question to the user
resets only the first.
"""

from simdesk_fakes.real_time import REAL_MONOTONIC
from simdesk_fakes.scheduler import MAX_SKIPPED_SECONDS

from simdesk.checks.exemptions import MAX_OBEYED_RETRY_AFTER
from simdesk.core.computer.actions import Press, Wait
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import (
    ClipboardEvent,
    Consent,
    Ending,
    InputEvent,
    ScreenshotEvent,
    TreeEvent,
    Unsupported,
    UserMessage,
)
from simdesk.simulation.limits import MAX_CALLS_BETWEEN_REQUESTS
from simdesk.simulation.simulation import Simulation

START_UP_TIMEOUT_FACTOR = 2
"""The harness may take this many timeouts to make its first call, since imports are slow."""
_TIMEOUTS_WITHOUT_INPUT = 4
_TIMEOUTS_WITHOUT_REQUEST = 20
_OVERDUE_FRACTION = 2 / 3
"""After this share of the timeout, the harness's pending sleeps are skipped, so that it is not judged to have hung."""


class HangDetector:
    """Follows the trace and tracks how long the harness has gone without progress.

    Its owner reports the time that passes, so time in which simdesk is suspended does not count towards a hang.
    """

    def __init__(self, simulation: Simulation, timeout: float, exit_verb: str) -> None:
        """`exit_verb` is "exited" or "returned": what the message for a hang says that the harness failed to do."""
        self._simulation, self._timeout, self._exit_verb = simulation, timeout, exit_verb
        self._allowed_silence = timeout * START_UP_TIMEOUT_FACTOR
        self._events_read = self._unsupported_calls = 0
        self._since_input = self._since_request = 0.0
        self._requested_wait_ends = 0.0
        """The virtual time at which the wait ends that the last reply asked for."""
        self.silent_seconds = 0.0
        """Seconds since the last request, input, screenshot or tree."""

    def note_activity(self) -> None:
        """Resets the silence timer. The owner also calls this, for traffic whose effect is not yet in the trace."""
        self.silent_seconds = 0.0
        self._allowed_silence = self._timeout
        self._simulation.limits.last_query = ""

    def restart(self) -> None:
        """Resets all three timers."""
        self.note_activity()
        self._since_input = self._since_request = 0.0

    def advance(self, seconds: float) -> Ending | None:
        """Adds `seconds` of real time. Returns the episode's ending if the harness has now hung or run away."""
        if REAL_MONOTONIC() > self._simulation.limits.monotonic_deadline:
            return Ending("cut", "the time ran out")
        self.silent_seconds += seconds
        self._since_input += seconds
        self._since_request += seconds
        self._read_new_events()
        self._simulation.limits.is_overdue = self.silent_seconds > self._allowed_silence * _OVERDUE_FRACTION
        # A harness that was asked to wait may do so in real time, as in `Event.wait` or in a language other than
        # Python. So the part of that wait which has not passed on the virtual clock is deducted from each timer.
        remaining_wait = max(0.0, self._requested_wait_ends - self._simulation.clock.now)
        if (
            self.silent_seconds - remaining_wait > self._allowed_silence
            or self._unsupported_calls > MAX_CALLS_BETWEEN_REQUESTS
        ):
            if query := self._simulation.limits.last_query:
                return Ending("hung", f"it kept polling and did nothing else; its last call was {query}")
            return Ending("hung", f"it neither {self._exit_verb} nor called simdesk for {self._allowed_silence:g} s")
        if self._since_input - remaining_wait > (limit := self._timeout * _TIMEOUTS_WITHOUT_INPUT):
            return Ending("hung", f"it kept polling for {limit:g} s, with no request and no input to the desktop")
        if self._since_request - remaining_wait > (limit := self._timeout * _TIMEOUTS_WITHOUT_REQUEST):
            return Ending("runaway", f"{limit:g} s of calls to the desktop without a request")
        return None

    def _read_new_events(self) -> None:
        events = self._simulation.trace.events[self._events_read :]
        self._events_read += len(events)
        for event in events:
            match event:
                case Exchange():
                    self.restart()
                    self._unsupported_calls = 0
                    self._requested_wait_ends = event.end + min(_requested_wait(event), MAX_SKIPPED_SECONDS)
                # These calls give the desktop no input. A `UserMessage` with a question answers the harness's own.
                case (
                    InputEvent(action=Wait())
                    | ScreenshotEvent()
                    | TreeEvent()
                    | Consent()
                    | UserMessage(question=str())
                ):
                    self.note_activity()
                case InputEvent() | ClipboardEvent():
                    self.note_activity()
                    self._since_input, self._unsupported_calls = 0.0, 0
                case Unsupported():
                    self._unsupported_calls += 1
                    self._simulation.limits.last_query = f"unsupported ({event.reason})"


def _requested_wait(exchange: Exchange) -> float:
    """Returns the seconds for which a reply or a `retry-after` header asks the harness to wait."""
    # A `Press` has seconds too: those for which its keys are held.
    waits = [action.seconds for action in exchange.actions if isinstance(action, Wait | Press)]
    retry_after = exchange.retry_after or 0
    # A harness that limits a very long wait is given the usual limit. One that does not is not waited for.
    return sum(waits) + (retry_after if retry_after <= MAX_SKIPPED_SECONDS else MAX_OBEYED_RETRY_AFTER)
