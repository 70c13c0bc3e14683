"""A fake model that serves a recording's replies in order, whatever the harness sends."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

from simdesk.core.computer.actions import Unknown
from simdesk.core.llm.conversation import Reply, Request
from simdesk.core.scenario.case import RecordedReply
from simdesk.provider.models.logged_outputs import with_printed_outputs
from simdesk.provider.models.model import Prompt
from simdesk.provider.models.translation import adapt_reply, initial_screenshot_reply
from simdesk.provider.models.trust import TrustGuard

_MAX_REPEATS = 3
"""How many times the same reply is served again to a harness that repeats its request."""


class RecordingExhausted(Exception):
    """The recording has no more replies."""


class ReplayContext(Protocol):
    """What the recorded model needs from the simulation."""

    trusted: bool
    guard: TrustGuard

    def side_reply(self, prompt: Prompt) -> Reply:
        """Makes up a safe answer to a side call."""

    def desktop_used_since_reply(self) -> bool:
        """Whether the harness has used the desktop since it got the last reply."""

    def desktop_ever_used(self) -> bool:
        """Whether the harness has used the desktop at all."""


class RecordedModel:
    """Serves each recorded reply in the harness's dialect, and skips those that cannot or may not be served."""

    def __init__(
        self, replies: Sequence[RecordedReply], context: ReplayContext, recorded_summary: Callable[[], Reply | None]
    ) -> None:
        """`recorded_summary` returns the recording's own reply to a side call, if it has one at this point."""
        self._remaining = deque(replies)
        self._context = context
        self._recorded_summary = recorded_summary
        self._consumed: list[RecordedReply] = []
        """The recorded replies used up for the current request: any that were skipped, and then the one served."""
        self._can_rewind = False
        """Whether the reply being served is the last item of `_consumed`, and not a repeat or a made-up reply."""
        self._last_served: tuple[RecordedReply, Request, Reply] | None = None
        """The recorded reply that was served last, the request that it answered, and the form that it was served in."""
        self._repeat_count = 0
        self.skipped_count = 0
        """How many replies were skipped because the harness has no shell to print their logged output."""

    def rewind(self) -> None:
        """Puts the last reply back, to be served again, because it never reached the harness."""
        if self._can_rewind:
            self._remaining.appendleft(self._consumed.pop())
            self._can_rewind, self._last_served = False, None

    def pop_consumed(self) -> list[RecordedReply]:
        """Returns the recorded replies that have been used up since this was last called."""
        consumed, self._consumed = self._consumed, []
        self._can_rewind = False
        return consumed

    def __call__(self, prompt: Prompt) -> Reply:
        if prompt.is_side_call:
            return self._side_reply(prompt)
        if reply := self._handle_repeat(prompt) or (
            self._remaining and initial_screenshot_reply(self._remaining[0], prompt)
        ):
            return reply
        while self._remaining:
            recorded = self._remaining.popleft()
            self._consumed.append(recorded)
            # Each of these three stages gives None if the reply has to be skipped.
            playable = with_printed_outputs(recorded, prompt, self._context.trusted)
            if not playable:
                self.skipped_count += 1
            adapted = playable and adapt_reply(playable, prompt, is_last=not self._remaining)
            safe_reply = adapted and self._context.guard.filter_recorded(adapted, prompt)
            if not self._remaining:
                self._context.guard.require_an_action()
            if safe_reply:
                self._can_rewind = True
                self._last_served = recorded, prompt.request, safe_reply
                self._repeat_count = 0
                return safe_reply
        raise RecordingExhausted

    def _side_reply(self, prompt: Prompt) -> Reply:
        """Answers a side call with the recording's own reply if that is safe, and otherwise with a made-up one."""
        logged, guard = self._recorded_summary(), self._context.guard
        # Before the first reply, what looks like a side call may be the main request of a harness with a reply format
        # of its own, which might run the text.
        if (
            logged
            and (self._context.trusted or self._last_served)
            and (safe := guard.filter_side_reply(logged, prompt))
        ):
            return safe
        return self._context.side_reply(prompt)

    def _handle_repeat(self, prompt: Prompt) -> Reply | None:
        """Keeps the replay in step when one harness discards a valid reply and asks again, and the other acts on it.

        If only this harness repeats its request, returns the last reply again. If only the recorded harness did, skips
        the reply to that repeat.
        """
        if not self._last_served:
            return None
        recorded, last_request, last_reply = self._last_served
        if not _is_usable(recorded):
            return None
        is_repeat = prompt.request == last_request and not self._context.desktop_used_since_reply()
        # Without a history, and on a desktop that is not simdesk's, a new step looks just like a repeat.
        has_history = len(prompt.request.messages_since_reply()) < len(prompt.request.messages)
        is_repeat = is_repeat and (has_history or self._context.desktop_ever_used())
        recorded_harness_repeated = recorded.then.repeats
        if recorded_harness_repeated and not is_repeat and self._remaining:
            self._consumed.append(self._remaining.popleft())
        self._repeat_count += 1
        only_this_harness_repeats = is_repeat and not recorded_harness_repeated
        return last_reply if only_this_harness_repeats and self._repeat_count <= _MAX_REPEATS else None


def _is_usable(recorded: RecordedReply) -> bool:
    """Whether a harness could act on the reply: it has actions, none is malformed, and it is not truncated."""
    actions = [action for asked in recorded.asked for action in asked.actions]
    return bool(actions) and recorded.reply.stop != "length" and Unknown not in map(type, actions)
