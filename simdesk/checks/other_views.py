"""Checks that what stands in for the acting model's screenshot is up to date: a listing, or a grounder's picture."""

from collections.abc import Iterator
from itertools import takewhile

from simdesk.checks import causes
from simdesk.checks.steps import Step, steps
from simdesk.core.computer.actions import Screenshot
from simdesk.core.llm.conversation import images_in
from simdesk.core.llm.listing import COMPARED_TREES, listed_tree
from simdesk.core.trace.events import Event, FaultInjected, InputEvent, Trace, TreeEvent
from simdesk.core.trace.verdict import Detail, Verdict

_FAILED_READ = {"busy-tree"}
"""A harness can notice this fault, and so must not pass its earlier listing off as a new one."""


def judge_listings(trace: Trace) -> Iterator[Verdict]:
    """Judges a harness whose model depends on a listing: it gets no picture, or it aims by the listing's ids."""
    if not trace.of(TreeEvent):
        return
    has_pictures = any(images_in(exchange.request.messages[-3:]) for exchange in trace.exchanges)
    declaration = trace.case.settings.format
    if has_pictures and not (declaration and "{id}" in str(declaration.actions)):
        return
    tree_faults = {event.fault.kind for event in trace.of(FaultInjected) if event.fault.effective_port == "tree"}
    has_unnoticeable_fault = bool(tree_faults - _FAILED_READ)
    all_steps = steps(trace)
    later = {id(event) for step in all_steps for event in step.of(TreeEvent)}
    trees = [event for event in trace.of(TreeEvent) if id(event) not in later]
    # The trees that have been read since an input changed the screen, or None while a listing cannot be judged.
    fresh: list[TreeEvent] | None = None
    for step in all_steps:
        trees = [*trees, *step.of(TreeEvent)][-COMPARED_TREES:]
        if not (following := step.next_exchange):
            continue
        if step.asked != [Screenshot()] or step.desktop_faults:
            fresh = _trees_after_last_input(step) if _has_changed_screen(step) else None
        elif fresh is not None:
            fresh += step.of(TreeEvent)
        # The model knows that an earlier turn's listing is old, and asks for a new one if it can.
        messages = step.news if following.actions == [Screenshot()] else following.request.messages
        if (
            fresh is None
            or (index := listed_tree(messages, [event.tree.nodes for event in trees], may_omit=True)) is None
        ):
            continue
        if any(event is trees[index] for event in fresh):
            yield Verdict("pass", "the model is always shown the newest listing")
        elif not has_unnoticeable_fault:
            evidence = {
                "sent": "a listing of a tree that was read before the last action",
                "cost": "the model acts on a screen that is no longer there",
            }
            message = "the model is shown an out-of-date listing"
            yield Verdict(
                "fail",
                message,
                following.number,
                evidence,
                cause=causes.STALE_SCREENSHOT,
                detail=Detail("in a listing"),
            )


def has_new_listing(step: Step, trace: Trace) -> bool:
    """Whether the model is sent a listing after the step. That answers its wish to see the screen."""
    trees = step.of(TreeEvent) or trace.of(TreeEvent)
    return listed_tree(step.news, [event.tree.nodes for event in trees]) is not None


def _trees_after_last_input(step: Step) -> list[TreeEvent]:
    def is_no_input(event: Event) -> bool:
        return not (isinstance(event, InputEvent) and event.action in step.inputs)

    return [event for event in takewhile(is_no_input, reversed(step.events)) if isinstance(event, TreeEvent)]


def _has_changed_screen(step: Step) -> bool:
    assert step.next_exchange
    is_excused = step.desktop_faults - _FAILED_READ or (step.desktop_faults and step.told == "error")
    is_plain = not (is_excused or step.driver_failed or step.user_intervened or step.runs_a_program)
    return is_plain and bool(step.inputs) and step.exchange.screen != step.next_exchange.screen


def judge_grounder_pictures(trace: Trace) -> Iterator[Verdict]:
    """A grounder must see the frame that the acting model has described, or a newer one."""
    for step in steps(trace):
        if not step.grounder_calls or step.desktop_faults or trace.is_log:
            continue
        actors = [trace.locate(image, step.exchange.number) for image in images_in(step.exchange.request.messages)[-1:]]
        known = {step.exchange.screen, *(placement.frame_id for placement in actors if placement)}
        for exchange in step.grounder_calls:
            shown = [trace.locate(image, exchange.number) for image in images_in(exchange.request.messages)]
            if shown and all(shown) and not any(each and each.frame_id in {*known, exchange.screen} for each in shown):
                evidence = {"cost": "the grounder gives a point on a screen that is no longer there"}
                message = "the grounder is shown an out-of-date screenshot"
                yield Verdict(
                    "fail",
                    message,
                    exchange.number,
                    evidence,
                    cause=causes.STALE_SCREENSHOT,
                    detail=Detail("for the grounder"),
                )
