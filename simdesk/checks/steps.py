"""Cuts a trace into steps, which are the unit that most checks judge.

A step joins three things: the actions that one reply *asked* for, the input that was then *done* to the desktop, and
what the next request *told* the model. Side calls, such as a summariser's requests, do not start a step.

Harnesses report errors in their own words, so `Step.told` is a heuristic: it looks for error words, and discounts any
that the same harness also sends after steps that went well.
"""

import re
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from simdesk.core.computer.actions import (
    Action,
    ButtonUp,
    Finish,
    Input,
    KeyUp,
    Move,
    Program,
    Screenshot,
    Unknown,
    Wait,
)
from simdesk.core.computer.driver import Operate
from simdesk.core.computer.geometry import Rect
from simdesk.core.images import mark
from simdesk.core.images.span import WHOLE, PictureSpan
from simdesk.core.llm.conversation import Call, Message, Result, Text, images_in, texts_in
from simdesk.core.llm.exchange import Exchange
from simdesk.core.text import excerpt
from simdesk.core.trace.events import (
    ELEMENT_FACES,
    AnyEvent,
    Consent,
    Event,
    Face,
    FaultInjected,
    InputEvent,
    ScreenshotEvent,
    Trace,
    TreeEvent,
    Unsupported,
    UserMessage,
    UserStop,
    asks_for_zoom,
)
from simdesk.core.trace.history import histories

_ERROR_WORDS = re.compile(
    # "error" or "exception", but not "no error" or "0 errors".
    r"(?<!no )(?<!\b0 )(error|exception)|\b(fail|invalid|unable|unknown|unsupported|refus|denied|declin|reject|skipp"
    r"|cancell?ed|blocked|stopped|interrupted|timed out|cannot|can't|could not|couldn't|clamp|outside|out of bounds"
    r"|not (\w+ )?(execut|run|support|implement|allow|perform|permit)|never ran|nothing was done|no action was)"
    # Part of an injected fault's token, such as "refused-input@input:3", or a symbol for failure.
    r"|@(input|screenshot|tree|query|image):\d|[❌✗✘⚠]"
    # A field that reports failure, such as `"ok": false` or "exit code 1".
    r"|\b(ok|success)\W{1,4}false|\b(exit.?(code|status)|return.?code)\W{1,4}[1-9]",
    re.IGNORECASE,
)
_EMPTY_ERROR_FIELD = re.compile(r"""(error|exception)s?['"]?\s*[:=]\s*(null|none|false|""|''|\[\])""", re.IGNORECASE)
"""Matches a field that has an error word but reports no error, such as `"error": null`."""
_WORD = re.compile(r"[^\W\d_]{2,}|[^\x00-\x7f]")
"""Matches two or more letters, or else a single non-ASCII character, such as a symbol."""
_ROUTINE_WORD = re.compile(
    r"ok(ay)?|done|success.*|complete.?|execut.*|perform.*|finished|action|result|output|status|true|none|null|tool"
    r"|screen(shot)?|image|taken|here|is|was|the|at|to|of|after|(left|right|middle|double|triple)?click(ed)?|left"
    r"|right|typed?|text|press(ed)?|keys?|scroll(ed)?|moved?|drag(ged)?|wait(ed)?|mouse|computer"
    r"|seconds?|for|held"
)
"""Matches a word of an ordinary acknowledgement, such as "clicked" or "done"."""
_OBSERVATION_FAILURES = {"failed-screenshot", "failed-image-tool", "failed-query", "device-offline", "busy-tree"}
_MAX_CLOSE_UPS = 4

Told = Literal["error", "unrecognised", "nothing"]


class _Vocabulary(NamedTuple):
    """The words that a harness uses after steps that go well."""

    error_words: Set[str] = frozenset()
    """An error word that also follows such steps, as a button named "Skipped" may, reports no error."""
    words: Set[str] = frozenset()


@dataclass
class Step:
    """One exchange with the model, and everything that happened until the next step's exchange."""

    exchange: Exchange
    area: Rect
    """What the model's coordinates span, in the desktop's: the whole picture that it was sent, with any padding."""
    screen: Rect
    """The area of the latest screenshot, as it was captured."""
    events: list[Event] = field(default_factory=list)
    next_exchange: Exchange | None = None
    """The next request that drives the computer, or None if the run ended first."""
    told: Told = "nothing"
    """What the next request says about this step, beyond what the harness says about steps that go well.

    - "error": a tool result that is flagged as an error, or an error word.
    - "unrecognised": new words that simdesk does not know as an error, though they may describe one.
    - "nothing": no text, or only a routine acknowledgement.
    """
    has_history: bool = False
    """Whether the harness keeps a history: some request of the run repeats what the model has said."""
    face: Face = ""
    vocabulary: _Vocabulary = _Vocabulary()  # noqa: RUF009

    def of(self, event_type: type[AnyEvent]) -> list[AnyEvent]:
        """Returns the step's events of one type."""
        return [event for event in self.events if isinstance(event, event_type)]

    @cached_property
    def asked(self) -> list[Action]:
        """The actions that the reply asked for, in the model's coordinates."""
        return self.exchange.actions

    @property
    def done(self) -> list[Input | Operate | Wait]:
        """The actions that the harness dispatched and the desktop did not refuse, in the desktop's coordinates."""
        return [event.action for event in self.of(InputEvent) if event.receipt.effect != "not_applied"]

    @property
    def has_elements(self) -> bool:
        return self.face in ELEMENT_FACES

    @property
    def inputs(self) -> list[Input | Operate]:
        """What was done that may change the screen, which a wait, a pointer move or a release hardly does."""
        return [action for action in self.done if not isinstance(action, Wait | Move | KeyUp | ButtonUp)]

    @cached_property
    def news(self) -> tuple[Message, ...]:
        """The messages that the next request has after the model's last turn: what the model was told."""
        return self.next_exchange.request.messages_since_reply() if self.next_exchange else ()

    @property
    def results(self) -> dict[str, Result]:
        """The next request's tool results for this step's calls, by call id."""
        blocks = self.exchange.reply.blocks if self.exchange.reply else ()
        call_ids = {block.id for block in blocks if isinstance(block, Call)}
        results = (block for message in self.news for block in message.blocks if isinstance(block, Result))
        return {result.call_id: result for result in results if result.call_id in call_ids}

    def result_text(self, call_id: str) -> str:
        result = self.results.get(call_id)
        return " ".join(texts_in([Message("tool", (result,))])) if result else ""

    def told_about(self, call_id: str, result_only: bool = False) -> Told:
        """Like `told`, but from one call's result and, unless `result_only`, from any text outside the results."""
        if not (result := self.results.get(call_id)):
            return "nothing" if result_only else self.told
        remarks = [block.text for message in self.news for block in message.blocks if isinstance(block, Text)]
        text = " ".join([self.result_text(call_id), *([] if result_only else remarks)])
        return "error" if result.is_error else _classify(text, self)

    @property
    def new_text(self) -> str:
        """What the model is told after this step, less the lines that a harness without a history has sent before."""
        lines = [line for text in texts_in(self.news) for line in text.splitlines()]
        if not self.has_history:
            earlier = (line for text in texts_in(self.exchange.request.messages) for line in text.splitlines())
            lines = [*(Counter(lines) - Counter(earlier))]
        return " ".join(lines)

    @property
    def reports_new_error(self) -> bool:
        """Whether the error that the model is told of is certain to be this step's, and not an older one in a log."""
        return self.told == "error" and (self.has_history or _classify(self.new_text, self) == "error")

    @property
    def meant(self) -> list[Action]:
        """The actions that the reply asked for before a fault spoilt it. Empty if none did."""
        return [action for call in self.exchange.meant for action in call.actions]

    @property
    def is_spoilt(self) -> bool:
        """Whether a fault has changed a call's arguments, which may or may not have made the call unusable."""
        kinds = (event.fault.kind for event in self.of(FaultInjected))
        return bool(self.exchange.meant) or self.call_corrupted or "optional-argument" in kinds

    @property
    def malformed_call(self) -> str:
        """Quotes the first call that cannot be carried out, and says why. Empty if there is none."""
        reply = self.exchange.reply or self.exchange.lost
        sources = {block.id: block.arguments for block in reply.blocks if isinstance(block, Call)} if reply else {}
        for call in self.exchange.asked:
            for action in call.actions:
                if isinstance(action, Unknown):
                    source = sources.get(call.call_id)
                    return f"{excerpt(source)} ({action.reason})" if source else action.reason
        return ""

    @property
    def calls_only_the_computer(self) -> bool:
        reply = self.exchange.reply or self.exchange.lost
        call_ids = {block.id for block in reply.blocks if isinstance(block, Call)} if reply else set()
        return call_ids <= {call.call_id for call in self.exchange.asked}

    @property
    def has_observation_failure(self) -> bool:
        """Whether a fault has failed a call that gives no input: a screenshot, an image tool or a query."""
        return not self.desktop_faults.isdisjoint(_OBSERVATION_FAILURES)

    @property
    def asked_in_history(self) -> list[Action]:
        """The asked actions, without those whose calls the harness left out of its history, if it keeps one."""
        reply = self.exchange.reply
        if not reply or not self.next_exchange or not self.has_history:
            return self.asked
        next_request = self.next_exchange.request
        if next_request == self.exchange.request:
            # The harness dropped the whole reply, and asked again.
            return []
        dropped_ids = _call_ids([Message("assistant", reply.blocks)])
        # The search starts at the end of the history, where the calls usually are.
        for message in reversed(next_request.messages):
            if not (dropped_ids := dropped_ids - _call_ids([message])):
                break
        return [action for call in self.exchange.asked if call.call_id not in dropped_ids for action in call.actions]

    @property
    def is_discarded(self) -> bool:
        """Whether the reply was neither acted on nor kept, such as one sample of several, or an intended summary."""
        return bool(self.asked) and not self.of(InputEvent) and not self.asked_in_history

    @property
    def grounder_calls(self) -> list[Exchange]:
        """The side calls that turn this step's descriptions into points."""
        return [exchange for exchange in self.of(Exchange) if exchange.role == "grounder"]

    @property
    def has_failed_grounder(self) -> bool:
        """Whether a grounder gave no point and the harness gave no input, which is all that it could do."""
        has_bad_answer = any(event.fault.kind == "poor-summary" for event in self.of(FaultInjected))
        has_failed = any(not exchange.reply or has_bad_answer for exchange in self.grounder_calls)
        return has_failed and all(isinstance(action, Wait) for action in self.done)

    @property
    def has_unsupported_action(self) -> bool:
        """Whether the harness tried to act in a way that simdesk does not simulate."""
        return any(event.lost_action for event in self.of(Unsupported))

    @property
    def asks_for_action(self) -> bool:
        """Whether the model is still working: it asks for something other than to finish."""
        return any(not isinstance(action, Finish) for action in self.asked)

    @property
    def asks_for_input(self) -> bool:
        """Whether the model asks for mouse or keyboard input."""
        return any(isinstance(action, Input) for action in self.asked)

    @property
    def runs_a_program(self) -> bool:
        """Whether the model sent a program whose actions cannot be determined from its source."""
        return any(isinstance(action, Program) for action in self.asked)

    @property
    def is_incomplete(self) -> bool:
        """Whether the reply was lost in transit, or truncated by the token limit."""
        return not self.exchange.reply or self.exchange.reply.stop == "length"

    @property
    def call_corrupted(self) -> bool:
        """Whether an injected fault made a call unusable.

        An unknown action without a fault does not count: a real model may have used one that only simdesk lacks.
        """
        has_request_fault = any(event.fault.effective_port == "request" for event in self.of(FaultInjected))
        return has_request_fault and any(isinstance(action, Unknown) for action in self.asked)

    @property
    def user_intervened(self) -> bool:
        """Whether the user stopped the harness, spoke or refused consent, so that the step may be left undone."""
        return bool(self.of(UserStop) or self.of(UserMessage)) or any(not event.granted for event in self.of(Consent))

    @property
    def driver_failed(self) -> bool:
        """Whether the desktop reported an error for any input."""
        return any(event.receipt.code for event in self.of(InputEvent))

    @property
    def desktop_faults(self) -> set[str]:
        """The kinds of the faults that were injected into the step's desktop calls."""
        return {event.fault.kind for event in self.of(FaultInjected) if event.fault.effective_port != "request"}


def _call_ids(messages: Iterable[Message]) -> set[str]:
    return {block.id for message in messages for block in message.blocks if isinstance(block, Call)}


def steps(trace: Trace) -> list[Step]:
    """Returns one step for each reply that reached the harness."""
    return [step for step in steps_with_lost_replies(trace) if step.exchange.reply]


def steps_with_lost_replies(trace: Trace) -> list[Step]:
    """Returns one step for each reply, including replies that were lost in transit."""
    # Most checks start from the steps, so they are cached on the trace.
    if (key := ("steps", len(trace.events))) not in trace.memo:
        trace.memo[key] = _build_steps(trace)
    return [*trace.memo[key]]


def _build_steps(trace: Trace) -> list[Step]:
    built: list[Step] = []
    screen, span = trace.case.scenario.area, WHOLE
    sent_messages = (message for history in histories(trace) for message in history.new_messages)
    has_history = any(message.role == "assistant" for message in sent_messages)
    for event in trace.events:
        # The model's coordinates refer to the first device, whose `device` is empty.
        if isinstance(event, ScreenshotEvent) and not event.device:
            screen = event.area
        if isinstance(event, Exchange) and not event.aside:
            # Any request but a side call follows up the open step, but only one with a reply starts a new step.
            if built and not built[-1].next_exchange:
                built[-1].next_exchange = event
            if event.reply or event.lost:
                # A harness maps points in the same way until it sends another screenshot, which a zoom is not.
                if not (built and _ends_with_zoom(built[-1])):
                    span = _span_of_new_screenshot(event, trace) or span
                built.append(Step(event, span.within(screen), screen, has_history=has_history, face=trace.face))
        elif built:
            built[-1].events.append(event)
    user_text = " ".join([trace.case.scenario.task, *(event.text for event in trace.of(UserMessage))])
    _classify_told(built, user_text, trace.of(TreeEvent))
    return built


def _ends_with_zoom(step: Step) -> bool:
    return asks_for_zoom(step.exchange) and step.asked[-1] != Screenshot()


def _span_of_new_screenshot(exchange: Exchange, trace: Trace) -> PictureSpan | None:
    """Returns the span of the request's newest picture, or None if it has no new one that shows the screen."""
    if not (images := images_in(exchange.request.messages_since_reply())):
        return None
    newest = trace.locate(images[-1], exchange.number)
    if not newest or newest.frame_id == mark.BLACK:
        return None
    if newest.span.is_cropped:
        # If a close-up follows the whole of the same frame, the model aims in the whole.
        for image in images[-2::-1][:_MAX_CLOSE_UPS]:
            other = trace.locate(image, exchange.number)
            if other and other.frame_id == newest.frame_id and not other.span.is_cropped:
                return other.span
    return newest.span


def _classify_told(all_steps: list[Step], user_text: str, trees: list[TreeEvent]) -> None:
    """Sets `told` on each step. A harness may repeat at any step what the user has said, and what a tree holds."""
    screen_text = " ".join({text for event in trees for node in event.tree.nodes for text in (node.name, node.value)})
    routine_text = " ".join({line for step in all_steps if _went_well(step) for line in _new_lines(step)})
    vocabulary = _Vocabulary(_error_words(f"{routine_text} {screen_text}"), _words(routine_text) | _words(user_text))
    for step in all_steps:
        step.vocabulary = vocabulary
        step.told = "error" if _has_error_result(step) else _classify(" ".join(texts_in(step.news)), step)


def _classify(text: str, step: Step) -> Told:
    if _error_words(text) - step.vocabulary.error_words:
        return "error"
    new_words = _words(text) - step.vocabulary.words
    own_words = new_words - _argument_words(step) if new_words else new_words
    return "nothing" if all(map(_ROUTINE_WORD.fullmatch, own_words)) else "unrecognised"


def _new_lines(step: Step) -> set[str]:
    """Returns the lines that the model was told after the step.

    A harness without a history may keep a log in its one message. Earlier steps' errors in that log are left out.
    """
    lines = {line for text in texts_in(step.news) for line in text.splitlines()}
    if step.has_history:
        return lines
    earlier_lines = (line for text in texts_in(step.exchange.request.messages) for line in text.splitlines())
    return lines - {line for line in earlier_lines if _error_words(line)}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _error_words(text: str) -> set[str]:
    return {match[0].lower() for match in _ERROR_WORDS.finditer(_EMPTY_ERROR_FIELD.sub("", text))}


def _argument_words(step: Step) -> set[str]:
    """Returns the words in the arguments of the step's calls, which a harness may echo back to the model."""
    blocks = step.exchange.reply.blocks if step.exchange.reply else ()
    return _words(" ".join(block.arguments for block in blocks if isinstance(block, Call)))


def _has_error_result(step: Step) -> bool:
    return any(isinstance(block, Result) and block.is_error for message in step.news for block in message.blocks)


def _went_well(step: Step) -> bool:
    """Whether the model asked for one action, the desktop got input, and nothing went wrong."""
    was_disturbed = any(isinstance(event, FaultInjected | Unsupported) for event in step.events)
    if was_disturbed or _has_error_result(step) or step.driver_failed or step.user_intervened:
        return False
    return len(step.asked) == 1 and bool(step.of(InputEvent))
