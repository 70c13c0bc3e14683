"""The prefix is stable, and the markers make use of it."""

from collections.abc import Sequence

from simdesk.checks.wording import contrast, cost, numbers
from simdesk.core.exchange import Exchange, Rewrite
from simdesk.core.plural import plural
from simdesk.core.trace import Trace
from simdesk.core.verdict import Status, Verdict

_BREAKS_IN_A_ROW = 3
_TOLERATED_SHARE = 0.1
"""Of a run's cost, for rewrites of the last message or for badly placed markers."""
_LEAST_READ = 0.5
"""Of what ideal markers would read."""


def prefix(trace: Trace) -> Verdict:
    answered = trace.answered
    if len(answered) < 2:
        return Verdict("inconclusive", "fewer than two requests were answered")
    rewrites = [(exchange, exchange.rewrite) for exchange in answered if exchange.rewrite]
    breaks = [(exchange, rewrite) for exchange, rewrite in rewrites if exchange.breaks_prefix]
    where = numbers([exchange.number for exchange, _ in breaks])
    if first := _start_of_streak(breaks):
        message = f"request after request rewrites what was already sent, so the cache misses ({where})"
        return _verdict("fail", message, trace, first, breaks)
    tails = [(exchange, rewrite) for exchange, rewrite in rewrites if rewrite.in_last_message]
    spent = sum(exchange.usage.dollars for exchange in answered)
    if sum(rewrite.dollars for _, rewrite in tails) > _TOLERATED_SHARE * spent:
        message = f"the last message changes once it is history, in {plural(len(tails), 'request')}"
        return _verdict("warn", message, trace, tails[0], tails)
    return Verdict("pass", f"the prefix breaks only now and then ({where})" if breaks else "the prefix never breaks")


def _start_of_streak(breaks: Sequence[tuple[Exchange, Rewrite]]) -> tuple[Exchange, Rewrite] | None:
    """In a row means within one conversation, whatever other requests come between."""
    streaks: dict[int, list[tuple[Exchange, Rewrite]]] = {}
    for exchange, rewrite in breaks:
        streak = streaks[exchange.number] = [*streaks.get(rewrite.previous, ()), (exchange, rewrite)]
        if len(streak) == _BREAKS_IN_A_ROW:
            return streak[0]
    return None


def _verdict(
    status: Status,
    message: str,
    trace: Trace,
    first: tuple[Exchange, Rewrite],
    every: Sequence[tuple[Exchange, Rewrite]],
) -> Verdict:
    exchange, rewrite = first
    earlier = next(other for other in trace.exchanges if other.number == rewrite.previous)
    was = earlier.request.entries()[rewrite.position]
    now = next(iter(exchange.request.entries()[rewrite.position :]), None)
    lost = cost(sum(rewrite.tokens for _, rewrite in every), sum(rewrite.dollars for _, rewrite in every))
    place = f"{was.section} of request {earlier.number}" + f", from the {was.role}" * (was.section != was.role)
    evidence = {
        "where": place,
        **contrast(was.block, now and now.block),
        "cost": f"{lost}, paid again even with ideal markers",
    }
    return Verdict(status, message, exchange.number, evidence)


def markers(trace: Trace) -> Verdict:
    needy = [exchange for exchange in trace.answered if exchange.needs_markers]
    if len(needy) < 2:
        return Verdict("pass", "no markers are needed")
    if any(exchange.request.markers for exchange in needy):
        return _use_of_markers(needy)
    dollars = sum(exchange.usage.dollars for exchange in needy)
    evidence = {"cost": f"{cost(sum(exchange.usage.prompt for exchange in needy), dollars)} at the full price"}
    return Verdict("warn", "no request has a cache marker, so this vendor caches nothing", needy[0].number, evidence)


def _use_of_markers(needy: Sequence[Exchange]) -> Verdict:
    # What a break costs is `prefix`'s to judge, and a side call is seldom worth a marker.
    judged = [exchange for exchange in needy if not exchange.breaks_prefix and not exchange.aside]
    read, missed = sum(exchange.usage.read for exchange in judged), sum(exchange.missed.read for exchange in judged)
    wasteful = read < _LEAST_READ * (read + missed)
    tolerated = _TOLERATED_SHARE * sum(exchange.usage.dollars for exchange in judged)
    misses = [exchange for exchange in judged if exchange.missed.read]
    too_far = [exchange for exchange in misses if exchange.beyond_look_back]
    if _forgone(too_far) > tolerated:
        misses, message = too_far, "the markers lie beyond the vendor's look-back from what was cached before"
        hint = "keep a marker where the previous request had its last one"
    elif _stay_put(judged) and misses and (wasteful or _forgone(misses) > tolerated):
        message = "the markers stay put while the conversation grows, so what follows them is never cached"
        hint = "move a marker to the newest message in each request"
    elif wasteful:
        message = "the markers leave most of the repeated prompt uncached"
        hint = "mark the last block that the next request will repeat"
    else:
        return Verdict("pass", "markers are set")
    evidence = {
        "read": f"{read:,} tokens, where ideal markers would read {read + missed:,}",
        "cost": f"{cost(sum(exchange.missed.read for exchange in misses), _forgone(misses))}, paid again",
        "hint": hint,
    }
    return Verdict("warn", message, misses[0].number, evidence)


def _forgone(exchanges: Sequence[Exchange]) -> float:
    return sum(exchange.missed.dollars for exchange in exchanges)


def _stay_put(exchanges: Sequence[Exchange]) -> bool:
    places = {tuple(marker.position for marker in exchange.request.markers) for exchange in exchanges}
    return len(places) == 1 and len({len(exchange.request.messages) for exchange in exchanges}) > 1
