"""Checks that the harness carries out the actions that its own tool offers to the model."""

import re
from collections import defaultdict
from collections.abc import Iterator

from simdesk.checks import causes
from simdesk.checks.comparison import aims_off_screen, is_comparable
from simdesk.checks.exemptions import DRIVER_LOSS_FAULTS, fired_faults
from simdesk.checks.steps import Step, steps_with_lost_replies
from simdesk.core.computer.actions import Action, Finish, Move, Press, Screenshot, Scroll, Type, Unknown, Wait
from simdesk.core.llm.conversation import images_in
from simdesk.core.llm.descriptions import action_name, describe_actions
from simdesk.core.text import plural, quoted
from simdesk.core.trace.events import Consent, Trace, Unsupported
from simdesk.core.trace.verdict import Status, Verdict

_ACCIDENT = re.compile(r"(Key|Index|Attribute|Type|Name|UnboundLocal)Error\b|unexpected keyword|positional argument")
"""Matches the text of an exception that points to a bug."""
_DENIES_THE_ACTION = re.compile(r"(unknown|unsupported|invalid|unrecogni[sz]ed) (action|tool)|not implemented", re.I)
_OWN_TOOLS_DIALECT = "functions"
_MODEST_NUMBER, _MODEST_CHARACTERS = 10, 200


def offered(trace: Trace) -> Iterator[Verdict]:
    """Reports each type of action that the model may ask for, and to which the harness answers only with an error."""
    tries: dict[str, list[Step]] = defaultdict(list)
    judged = steps_with_lost_replies(trace) if DRIVER_LOSS_FAULTS.isdisjoint(fired_faults(trace)) else []
    may_be_stopped = False
    for step in judged:
        if _is_fair_try(step) and not (may_be_stopped and not step.done):
            tries[action_name(step.asked[-1])].append(step)
        # A harness may notice a stop only when it is next about to give input.
        may_be_stopped = step.user_intervened or (may_be_stopped and not step.done)
    for name, all_tries in tries.items():
        if refused := [*filter(_is_refused, all_tries)]:
            yield _refusal_verdict(name, refused, len(all_tries))
    yield Verdict("pass", "no action that the tool offers is refused")


def _is_fair_try(step: Step) -> bool:
    """Whether the step asks for one ordinary action, and nothing gave the harness a reason to refuse it."""
    if not (step.exchange.reply and step.next_exchange) or step.is_incomplete or step.is_spoilt or step.desktop_faults:
        return False
    if step.driver_failed or step.user_intervened or any([*step.of(Consent), *step.of(Unsupported)]):
        return False
    is_one_action = bool(step.asked) and all(isinstance(action, Move) for action in step.asked[:-1])
    is_ordinary = is_one_action and _is_ordinary(step.asked[-1]) and not step.exchange.to_confirm
    # Where a tool's actions share their parameters, its schema cannot say that a click needs a point.
    if step.exchange.dialect == _OWN_TOOLS_DIALECT and is_ordinary and getattr(step.asked[-1], "at", True) is None:
        return False
    return is_ordinary and is_comparable(step) and not aims_off_screen(step)


def _is_ordinary(action: Action) -> bool:
    """False for an action that does nothing, or is so long that a harness may well set a limit."""
    match action:
        case Type(text):
            return 0 < len(text) <= _MODEST_CHARACTERS
        case Wait(seconds):
            return 0 < seconds <= _MODEST_NUMBER
        case Press(_, repeat, seconds):
            return max(repeat, seconds) <= _MODEST_NUMBER
        case Scroll(_, right, down):
            return 0 < abs(right) + abs(down) <= _MODEST_NUMBER
    return not isinstance(action, Finish | Unknown)


def _is_refused(step: Step) -> bool:
    action = step.asked[-1]
    if not step.reports_new_error or (isinstance(action, Screenshot) and images_in(step.news)):
        return False
    # A harness may move the pointer, and only then find that it cannot go on.
    return all(isinstance(done, Move) and not isinstance(action, Move) for done in step.done)


def _refusal_verdict(name: str, refused: list[Step], try_count: int) -> Verdict:
    step = refused[0]
    text = step.new_text
    evidence = {"asked": describe_actions(step.asked), "told": quoted(text)}
    evidence["cost"] = f"refused in {len(refused)} of {plural(try_count, 'step')}; the model has to find another way"
    # A vendor's tool has a fixed list of actions, so a harness that lacks one can only say so.
    is_defect = _ACCIDENT.search(text) or (
        step.exchange.dialect == _OWN_TOOLS_DIALECT and _DENIES_THE_ACTION.search(text)
    )
    status: Status = "fail" if is_defect and len(refused) == try_count else "warn"
    message = f"the harness refuses an action that its tool offers: {name}"
    return Verdict(status, message, step.exchange.number, evidence, cause=f"{causes.OFFERED_ACTION_REFUSED}: {name}")
