"""Makes a check inconclusive on an imported log that lacks the evidence which the check needs.

A log of a real run may leave out the requests, the desktop's input and more; `Trace.lacks` lists what. simdesk's own
runs keep everything, so their checks always run.
"""

from collections.abc import Callable, Iterable

from simdesk.checks.steps import steps
from simdesk.core.computer.actions import Locate, Screenshot
from simdesk.core.llm.conversation import images_in
from simdesk.core.trace.events import (
    Evidence,
    FaultInjected,
    InputEvent,
    ScreenshotEvent,
    Trace,
    TreeEvent,
    UserMessage,
    UserStop,
)
from simdesk.core.trace.verdict import Verdict

NOT_EXERCISED = "nothing in the log exercises this check"
_ONLY_HISTORY = "the log keeps the history, but not what each request held of it"
_NO_DESKTOP = "the log does not keep what was done to a desktop"
_DESKTOP_CHECKS = ("action.", "feedback.", "context.frame", "liveness.recovery", "user.stop", "user.consent")
_REQUEST_CHECKS = ("request.", "context.", "cache.prefix", "cache.markers", "retry.")

_CHECKS_NEEDING: dict[Evidence, tuple[str, tuple[str, ...]]] = {
    "requests": (_ONLY_HISTORY, _REQUEST_CHECKS),
    "input": (_NO_DESKTOP, _DESKTOP_CHECKS),
    "screen": ("the log leaves the images out of its requests", ("context.frame",)),
    "replies": ("the log does not keep the replies as they came", ("context.history",)),
    "exit": ("the log does not say how the harness ended", ("liveness.exit", "liveness.finish")),
}
"""Maps evidence that a log may lack to the message to give, and the prefixes of the ids of the checks that need it."""


def _has_request_errors(trace: Trace) -> bool:
    return any(exchange.failed or exchange.rejection for exchange in trace.exchanges)


def _has_driver_errors_or_faults(trace: Trace) -> bool:
    return any(event.receipt.code for event in trace.of(InputEvent)) or bool(trace.of(FaultInjected))


def _has_images_to_compare(trace: Trace) -> bool:
    """Whether the model was sent an image that `context.image` could compare with a declared size or a capture."""
    for step in steps(trace):
        # An image has a length of 0 if the log left its bytes out.
        if not any(image.length for image in images_in(step.news)):
            continue
        declares_screen_size = step.exchange.display is not None
        may_be_zoom = bool(step.of(ScreenshotEvent)) and Screenshot() not in step.asked
        if declares_screen_size or may_be_zoom:
            return True
    return False


_IS_EXERCISED: dict[str, Callable[[Trace], object]] = {
    "context.words": lambda trace: trace.of(UserMessage),
    "context.image": _has_images_to_compare,
    "context.history": lambda trace: any(step.asked and step.next_exchange for step in steps(trace)),
    "context.actions": lambda trace: any(step.done and step.next_exchange for step in steps(trace)),
    "action.batch": _has_driver_errors_or_faults,
    "action.unsafe": lambda trace: any(step.is_incomplete for step in steps(trace)),
    "action.release": _has_driver_errors_or_faults,
    "feedback.failure": _has_driver_errors_or_faults,
    "feedback.effect": lambda trace: any(step.told == "error" for step in steps(trace)),
    "feedback.observation": lambda trace: (
        "screen" not in trace.lacks and (trace.of(ScreenshotEvent) or trace.of(TreeEvent))
    ),
    "feedback.pointer": lambda trace: any(Locate() in step.asked for step in steps(trace)),
    "user.message": lambda trace: trace.of(UserMessage),
    "user.stop": lambda trace: trace.of(UserStop),
    "user.consent": lambda trace: False,
    "retry.wait": lambda trace: False,
    "retry.final": _has_request_errors,
    "retry.bounded": _has_request_errors,
    "liveness.finish": lambda trace: False,
    "liveness.stall": lambda trace: False,
    "liveness.recovery": _has_driver_errors_or_faults,
}
"""Maps a check's id to a test whose result is truthy if the log shows the situation that the check is about.

Without that a pass would mean nothing, since a log may leave out the very events that would fail the check. A test that
is always False marks a check that no log can pass. A check that is not listed needs no particular situation.
"""


def run_if_evidence_allows(name: str, check: Callable[[Trace], Iterable[Verdict]], trace: Trace) -> Iterable[Verdict]:
    """Runs the check with the id `name`, unless the trace is a log without the evidence for it.

    If a log has the evidence but never exercises the check, a pass becomes inconclusive.
    """
    if not trace.is_log:
        return check(trace)
    for evidence, (reason, prefixes) in _CHECKS_NEEDING.items():
        if evidence in trace.lacks and name.startswith(prefixes):
            return [Verdict("inconclusive", reason)]
    if name not in _IS_EXERCISED or _IS_EXERCISED[name](trace):
        return check(trace)
    return [Verdict("inconclusive", NOT_EXERCISED) if verdict.status == "pass" else verdict for verdict in check(trace)]
