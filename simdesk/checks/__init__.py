"""Holds the checks, which are pure functions from a trace to verdicts, and the code that runs them.

`CHECKS` lists the built-in checks by id, and most stand in the module that their id starts with. `steps` cuts a trace
into the steps that the checks read. `judging` runs the checks under the user's ignore list and baseline.
"""

from collections.abc import Callable, Iterable

from simdesk.checks import (
    action,
    batch,
    cache,
    context,
    feedback,
    liveness,
    memory,
    refusals,
    request,
    retry,
    screenshots,
    timing,
    user,
)
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import Verdict

Check = Callable[[Trace], Iterable[Verdict]]
"""A check yields every verdict that it finds. The worst one is its result, so most checks end by yielding a pass."""

CHECKS: dict[str, Check] = {
    "request.valid": request.valid,
    "context.task": context.task,
    "context.words": context.words,
    "context.frame": screenshots.frame,
    "context.image": screenshots.image,
    "context.history": context.history,
    "context.actions": memory.actions,
    "context.growth": context.growth,
    "cache.prefix": cache.prefix,
    "cache.markers": cache.markers,
    "cache.budget": cache.budget,
    "action.match": action.match,
    "action.offered": refusals.offered,
    "action.batch": batch.order,
    "action.unsafe": action.unsafe,
    "action.release": action.release,
    "feedback.failure": feedback.failure,
    "feedback.effect": feedback.effect,
    "feedback.observation": feedback.observation,
    "feedback.pointer": feedback.pointer,
    "user.message": user.message,
    "user.stop": user.stop,
    "user.consent": user.consent,
    "retry.wait": retry.wait,
    "retry.final": retry.final,
    "retry.bounded": retry.bounded,
    "liveness.exit": liveness.clean_exit,
    "liveness.finish": liveness.finish,
    "liveness.stall": timing.stall,
    "liveness.recovery": liveness.recovery,
    "liveness.goal": liveness.goal,
}
