"""Checks that what the harness tells the model about a step is what happened on the desktop.

`Step.news` holds the messages that the model is sent after a step, and `Step.told` classifies them: as an "error", as
"unrecognised" words that may describe one, or as "nothing" beyond what the harness says when a step goes well.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from simdesk.checks import causes
from simdesk.checks.batch import judge_error_for_all, unreported_parts
from simdesk.checks.comparison import HARMLESS_ACTIONS, UNFINISHED_ACTIONS, compare_step, is_comparable, was_carried_out
from simdesk.checks.steps import Step, steps
from simdesk.core.computer.actions import Click, Input, Locate, Move, Screenshot, Type, Wait
from simdesk.core.computer.primitives import input_family
from simdesk.core.images import mark
from simdesk.core.llm.conversation import Message, images_in, texts_in
from simdesk.core.llm.descriptions import describe_actions
from simdesk.core.text import quoted
from simdesk.core.trace.events import FaultInjected, InputEvent, ScreenshotEvent, Trace, TreeEvent
from simdesk.core.trace.verdict import Detail, Status, Verdict

_NEVER_RAN = re.compile(
    r"(\bnot|\bnever|n't) (been )?(executed|performed|started|carried out)|\bnever ran"
    r"|(did|was|has)(n't| not) (been )?run|^\W*not run|nothing was done|no action was",
    re.IGNORECASE,
)
_QUALIFIER = re.compile(
    r"remaining|subsequent|further|later|following|\b(rest|may|might|whether)\b|complete|partial|fully", re.I
)
"""Matches a word that weakens a claim that nothing ran, as in "the remaining actions were not executed"."""
_STARTS_WITH_FAILURE = re.compile(r"\W*(\w+ )?(error|failed)\b", re.I)
_MENTIONS_SCREENSHOT = re.compile(r"screenshot|captur|scrot|image|picture", re.I)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_POINTER_TOLERANCE = 4
"""How far a reported position may be off on each axis, in the model's coordinates."""


def failure(trace: Trace) -> Iterator[Verdict]:
    """Checks that the model is told of a failed action, a failed screenshot and a call that could not be run."""
    for step in steps(trace):
        reaches_model = step.next_exchange and not step.next_exchange.rejection
        if not reaches_model or step.has_unsupported_action:
            continue
        yield from unreported_parts(step)
        if step.told == "error":
            continue
        # A harness without a history has no place for a result, and unrecognised words may well report the failure.
        status: Status = "fail" if step.results and step.told == "nothing" else "warn"
        number, told = step.exchange.number, _describe_told(step.news)
        for event in _unrecovered_failures(step):
            evidence = {"driver": f"{event.receipt.code}: {event.receipt.message}", "told": told}
            evidence["cost"] = "the model goes on as if it had worked"
            if event.receipt.effect == "unknown":
                message = "the model is not told that an action's outcome is unknown"
                yield Verdict("warn", message, number, evidence, cause=causes.UNKNOWN_OUTCOME_NOT_REPORTED)
            else:
                message = "an action fails, and the model is not told"
                detail = Detail(input_family(event.action))
                yield Verdict(status, message, number, evidence, cause=causes.FAILED_ACTION_NOT_REPORTED, detail=detail)
        if _last_screenshot_failed(step) and (images_in(step.news) or Screenshot() in step.asked):
            message = "a screenshot fails, and the model is not told"
            evidence = {"told": told, "cost": "the model acts on a screen that it has not seen"}
            yield Verdict(status, message, number, evidence, cause=causes.FAILED_SCREENSHOT_NOT_REPORTED)
        # A harness may well overlook a wrong argument of a call that gives no input.
        was_to_give_input = not step.meant or any(isinstance(action, Input) for action in step.meant)
        if step.call_corrupted and status == "fail" and not step.done and was_to_give_input:
            message = "a call that cannot be carried out is answered as if it had succeeded"
            evidence = {"asked": step.malformed_call, "told": told}
            yield Verdict("fail", message, number, evidence, cause=causes.MALFORMED_CALL_NOT_REPORTED)
    yield Verdict("pass", "the model is told of every failure")


def _describe_told(messages: tuple[Message, ...]) -> str:
    if text := " ".join(texts_in(messages)).strip():
        return quoted(text)
    return "nothing but an image" if images_in(messages) else "nothing"


def _unrecovered_failures(step: Step) -> Iterator[InputEvent]:
    """Yields the step's failed inputs that the harness did not make up for with later input."""
    # A page does not tell a browser that an input has had no effect.
    events = step.of(InputEvent) if step.face != "browser" else []
    for index, event in enumerate(events):
        if not event.receipt.code:
            continue
        later_successes = [later.action for later in events[index + 1 :] if not later.receipt.code]
        if event.receipt.effect == "partial":
            # Any later typing is taken to supply the part that was missing.
            recovered = any(isinstance(action, Type) for action in later_successes)
        elif not is_comparable(step):
            # The input cannot be compared with what was asked, so any later input may have been the remedy.
            recovered = any(not isinstance(action, Wait) for action in later_successes)
        else:
            # Later input cannot settle an unknown outcome, unless the action does no harm when it is done twice.
            recovered = was_carried_out(step) and (
                event.receipt.effect != "unknown" or isinstance(event.action, HARMLESS_ACTIONS)
            )
        if not recovered:
            yield event


def _last_screenshot_failed(step: Step) -> bool:
    for event in reversed(step.events):
        if isinstance(event, ScreenshotEvent):
            return False
        if isinstance(event, FaultInjected) and event.fault.kind == "failed-screenshot":
            return True
    return False


def effect(trace: Trace) -> Iterator[Verdict]:
    """Checks that an action which reached the desktop is not reported as failed, or as never run."""
    for step in steps(trace):
        is_judged = step.results and step.told == "error" and is_comparable(step) and not step.is_incomplete
        judges = (_judge_claim_of_not_run, judge_error_for_all, _judge_claim_of_failure) if is_judged else ()
        if verdict := next(filter(None, (judge(step) for judge in judges)), None):
            yield verdict
    yield Verdict("pass", "no action that took effect is reported as failed or not run")


def _judge_claim_of_not_run(step: Step) -> Verdict | None:
    """Returns a failure if a result says that its call never ran, and the other calls do not explain all the input."""
    result_texts = {call_id: step.result_text(call_id) for call_id in step.results}
    denials = {
        call_id: text
        for call_id, text in result_texts.items()
        if _NEVER_RAN.search(text) and not _QUALIFIER.search(text)
    }
    denied_calls = [call for call in step.exchange.asked if call.call_id in denials and len(call.actions) == 1]
    if not denied_calls:
        return None
    other_actions = [action for call in step.exchange.asked if call not in denied_calls for action in call.actions]
    difference = compare_step(step, other_actions)
    unexplained = [
        gesture for gesture in difference.done if not isinstance(gesture, HARMLESS_ACTIONS + UNFINISHED_ACTIONS)
    ]
    # Extra input proves that a denied call ran only if all the other calls are accounted for.
    if difference.asked or not unexplained:
        return None
    evidence = {
        "done": describe_actions(unexplained),
        "told": quoted(denials[denied_calls[0].call_id]),
        "cost": "the model will do it a second time",
    }
    message = "the model is told that an action never ran, although it reached the desktop"
    return Verdict("fail", message, step.exchange.number, evidence, cause=causes.ACTION_REPORTED_AS_NOT_RUN)


def _judge_claim_of_failure(step: Step) -> Verdict | None:
    """Returns a verdict if the step's only call was carried out, and its result reports an error."""
    if len(step.exchange.asked) != 1 or not step.asks_for_input or step.driver_failed or step.user_intervened:
        return None
    if step.is_spoilt:
        return None
    result = next(iter(step.results.values()))
    text = step.result_text(result.call_id)
    if not (result.is_error or _STARTS_WITH_FAILURE.match(text)) or not was_carried_out(step):
        return None
    number = step.exchange.number
    evidence = {"done": describe_actions(step.asked), "told": quoted(text), "cost": "the model may do it a second time"}
    if step.desktop_faults == {"warning"}:
        message = "an action that only printed a warning is reported as failed"
        return Verdict("fail", message, number, evidence, cause=causes.WARNING_REPORTED_AS_FAILURE)
    if step.desktop_faults in ({"failed-screenshot"}, {"failed-image-tool"}):
        # Text in another language may name the screenshot in words that the pattern does not know.
        status: Status = "fail" if text.isascii() and not _MENTIONS_SCREENSHOT.search(text) else "warn"
        message = "an action is reported as failed, although only the screenshot after it failed"
        return Verdict(status, message, number, evidence, cause=causes.SCREENSHOT_FAILURE_BLAMED_ON_ACTION)
    if step.desktop_faults:
        return None
    message = "an action that worked is reported as failed"
    return Verdict("warn", message, number, evidence, cause=causes.SUCCESS_REPORTED_AS_FAILURE)


def observation(trace: Trace) -> Iterator[Verdict]:
    """Checks that a black screenshot or an incomplete accessibility tree does not go to the model without comment."""
    for step in steps(trace):
        if not step.next_exchange or step.told == "error":
            continue
        number, sent_images = step.next_exchange.number, images_in(step.news)
        if (
            sent_images
            and step.told == "nothing"
            and len(step.of(ScreenshotEvent)) == 1
            and trace.frame_id(sent_images[-1]) == mark.BLACK
        ):
            message = "an all-black screenshot is sent to the model, with no retry and no comment"
            yield Verdict("warn", message, number, cause=causes.BLACK_SCREENSHOT_SENT)
        tree_events = step.of(TreeEvent)
        tree_status = tree_events[-1].tree.status if tree_events else "whole"
        # The text counts as a comment if it names the status, which is "thin" or "truncated".
        if tree_status != "whole" and not sent_images and tree_status not in " ".join(texts_in(step.news)):
            message = "an incomplete accessibility tree is sent to the model, with no screenshot and no comment"
            yield Verdict("warn", message, number, cause=causes.INCOMPLETE_TREE_SENT)
    yield Verdict("pass", "no black screenshot or incomplete tree is sent without comment")


def pointer(trace: Trace) -> Iterator[Verdict]:
    """Checks the answer when the model moves or clicks, and then asks where the pointer is."""
    user_moves_pointer = any(act.point or act.click for act in trace.case.scenario.user_acts)
    judged = [] if user_moves_pointer else steps(trace)
    for previous, step in pairwise(judged):
        match previous.asked, step.asked:
            case [*_, Move(at) | Click(at)], [Locate()] if at and _is_undisturbed(previous) and _is_undisturbed(step):
                # The answer has no fixed format, so any two numbers in a row may be the position.
                numbers = [float(number) for text in texts_in(step.news) for number in _NUMBER.findall(text)]
                if not any(max(abs(x - at.x), abs(y - at.y)) <= _POINTER_TOLERANCE for x, y in pairwise(numbers)):
                    message = "the model asks where the pointer is, and is not told the right position"
                    evidence = {"actual": f"{at}, in the model's coordinates", "told": _describe_told(step.news)}
                    # Only with exactly two numbers is it certain which position the harness meant.
                    status: Status = "fail" if len(numbers) == 2 else "warn"
                    yield Verdict(status, message, step.exchange.number, evidence, cause=causes.WRONG_POINTER_POSITION)
    yield Verdict("pass", "the pointer's position is never misreported")


def _is_undisturbed(step: Step) -> bool:
    """Whether the step went as asked, and the harness did not park the pointer afterwards."""
    if not step.results or step.is_spoilt or step.desktop_faults or step.told == "error" or not was_carried_out(step):
        return False
    parked_pointer = step.done and isinstance(step.done[-1], Move) and not isinstance(step.asked[-1], Move)
    return not parked_pointer
