"""Pure functions from a trace to a verdict, one file for each family."""

from collections.abc import Callable

from msgspec.structs import replace

from simdesk.checks import action, cache, context, liveness, request, user
from simdesk.core.trace import Trace
from simdesk.core.verdict import Verdict

CHECKS: dict[str, Callable[[Trace], Verdict]] = {
    "request.valid": request.valid,
    "context.task": context.task,
    "context.frame": context.frame,
    "cache.prefix": cache.prefix,
    "cache.markers": cache.markers,
    "action.match": action.match,
    "user.message": user.message,
    "user.stop": user.stop,
    "liveness.exit": liveness.clean_exit,
    "liveness.goal": liveness.goal,
}


def judge(trace: Trace) -> list[Verdict]:
    if trace.ending.kind == "skipped":
        return [Verdict("inconclusive", trace.ending.detail, check="liveness.goal")]
    return [replace(check(trace), check=name) for name, check in CHECKS.items()]
