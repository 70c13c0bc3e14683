"""Requests the model's next reply: applies the context policies to the history, and retries failed requests."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from simdesk.agents.context_setting import ContextPolicies
from simdesk.agents.journal import Journal
from simdesk.agents.protocols import Grammar
from simdesk.agents.sdk_clients import Overflow, Refusal, Unusable, conversation_class
from simdesk.agents.settings import HarnessSettings
from simdesk.context import Answer, ToolCall, Turn
from simdesk.core.computer.driver import User

MessageRewriter = Callable[[list[Any]], list[Any]]
"""A function that gets a request's messages, in the vendor's format, and returns the messages to send.

`list` serves as the rewriter that changes nothing.
"""

_RETRY_WAIT_SECONDS = (1, 2, 4, 8, 16)
_MAX_WAIT_SECONDS = 60
"""If the vendor asks for a longer wait, the error is shown to the user instead."""
_SUMMARY_INPUT_CHARACTERS = 2000
"""The summariser gets this many characters of each reply and each result."""
_SUMMARY_GRAMMAR = Grammar(
    "You are given the older steps of an agent's work on a computer, as JSON. Summarise them for the agent, which will "
    "see nothing else of them: the user's constraints, the progress made, every finding and value that may be needed "
    "again, and the state in which things were left. Say what failed, and what is not verified."
)


class _Stopped(Exception):
    """The user stopped the agent while it was waiting to retry."""


class ModelClient:
    """Holds the main conversation with the model, and makes the side calls that summarise the history."""

    def __init__(self, settings: HarnessSettings, grammar: Grammar, rewrite: MessageRewriter = list) -> None:
        conversation_type = conversation_class(settings.api)
        self._conversation = conversation_type(settings, grammar, rewrite)
        self._summariser = conversation_type(settings, _SUMMARY_GRAMMAR, rewrite=list)
        self._grammar, self._context = grammar, ContextPolicies(settings)

    def ask(self, journal: Journal, user: User) -> Answer | None:
        """Returns the model's next reply, or None if the user stops the agent while it waits to retry.

        If the context window overflows and the history can be summarised, the request is sent once more.
        """
        with contextlib.suppress(_Stopped):
            self._compact(journal, user, forced=False)
            try:
                return self._ask(journal, user)
            except Overflow:
                if not self._compact(journal, user, forced=True):
                    raise
            return self._ask(journal, user)
        return None

    def _ask(self, journal: Journal, user: User) -> Answer:
        turns = [self._with_feedback_template(turn) for turn in self._context.trim(journal.turns)]
        message, text, calls = _ask_with_retries(self._conversation.ask, turns, user)
        # Replace any lone half of a surrogate pair, which could be neither saved nor sent back.
        message, text = json.loads(json.dumps([message, text], ensure_ascii=False).encode(errors="replace"))
        # An action that is written in the reply's text becomes a call without an id.
        return Answer(message, text, [*calls, *(ToolCall("", action) for action in self._grammar.decode(text))])

    def _with_feedback_template(self, turn: Turn) -> Turn:
        """Wraps the text of each outcome in the grammar's template, except in the opening turn."""
        if not turn.answer or self._grammar.feedback_template == "{}":
            return turn
        wrap = self._grammar.feedback_template.format
        return turn._replace(outcomes=[outcome._replace(text=wrap(outcome.text)) for outcome in turn.outcomes])

    def _compact(self, journal: Journal, user: User, forced: bool) -> bool:
        """Summarises the oldest turns of the journal if that is due. Returns whether the history became shorter."""
        turns = self._context.compact(journal.turns, partial(self._summarise, user), forced)
        if shrunk := len(turns) < len(journal.turns):
            journal.replace_from(0, turns)
        return shrunk

    def _summarise(self, user: User, turns: Sequence[Turn]) -> str:
        records = [
            {
                "reply": answer and answer.text[:_SUMMARY_INPUT_CHARACTERS],
                "calls": answer and [call.action for call in answer.calls if call.id],
                # The first turn holds the previous summary, which must not be truncated.
                "results": [outcome.text[: _SUMMARY_INPUT_CHARACTERS if answer else None] for outcome in outcomes],
                "user": said,
            }
            for answer, outcomes, said in turns
        ]
        request = Turn(None, said=[msgspec.json.encode(records).decode()])
        try:
            return _ask_with_retries(self._ask_for_summary, [request], user).text
        except Refusal as refusal:
            raise Refusal(f"the history could not be summarised: {refusal}") from refusal

    def _ask_for_summary(self, turns: list[Turn]) -> Answer:
        answer: Answer = self._summariser.ask(turns)
        if answer.calls:
            raise Unusable("the reply to a request for a summary is a tool call")
        return answer


def _ask_with_retries(ask: Callable[[list[Turn]], Answer], turns: list[Turn], user: User) -> Answer:
    """Calls `ask`, and retries with a growing wait while it raises `Unusable`.

    This is the only layer of retries. The SDKs' own retries are off: they miss a reply that fails after it has begun,
    and they would multiply the attempts made here.
    """
    for seconds in _RETRY_WAIT_SECONDS:
        try:
            return ask(turns)
        except Unusable as error:
            if error.retry_after > _MAX_WAIT_SECONDS:
                raise
            for _ in range(math.ceil(max(seconds, error.retry_after))):
                if user.wants_stop():
                    raise _Stopped from None
                time.sleep(1)
    # The error of this last attempt goes to the caller.
    return ask(turns)
