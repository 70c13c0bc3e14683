"""Checks a harness's use of the prompt cache: its prefix is stable, its cache markers help, and it keeps its budgets.

A *rewrite* is a request that changes something which the previous request of its conversation had sent. A *break* is a
rewrite of anything before that request's last message.

An exchange has three sets of token counts. In each, `read` is the part of the prompt that comes from the cache.

    usage      What simdesk's simulation of the cache gives.
    missed     What ideally placed markers would have read and saved beyond `usage`.
    reported   What the real vendor reported. Only an exchange from a log has this.

A trace that lacks "wire" comes from a log that did not keep the requests exactly as they were sent.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from statistics import mode

from simdesk.checks import causes
from simdesk.checks.cache_breaks import cache_report, explain_break, repeated_tokens
from simdesk.checks.cache_cost import WARNING_RATIO, Rewrites, cache_cost, missed_dollars, vendor_beats_estimate
from simdesk.core.llm.exchange import Exchange, sum_usage
from simdesk.core.text import format_cost, format_numbers, plural
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import Detail, Status, Verdict

_MIN_MARKER_LAYOUTS = 3
"""Markers count as moving with the conversation if the requests have this many different sets of marker positions."""
_MAX_DECIMALS = 6


def prefix(trace: Trace) -> Iterator[Verdict]:
    """Checks what it costs that requests rewrite what was already sent."""
    if sum(1 for exchange in trace.answered if exchange.request.messages) < 2:
        yield Verdict("inconclusive", "fewer than two requests were answered")
        return
    cost = cache_cost(trace)
    break_numbers = format_numbers([exchange.number for exchange in trace.answered if exchange.breaks_prefix])
    if cost.of_breaks > 0 and (status := cost.status(cost.of_breaks)) != "pass":
        message = f"request after request rewrites what was already sent, so the cache misses ({break_numbers})"
        yield _rewrite_verdict(status, message, trace, cost.breaks)
    if cost.ratio(cost.of_last_messages) >= WARNING_RATIO:
        count = plural(len(cost.last_message_rewrites), "request")
        message = f"the previous request's last message is rewritten, so the cache misses it, in {count}"
        yield _rewrite_verdict("warn", message, trace, cost.last_message_rewrites)
    if break_numbers:
        yield Verdict("pass", f"the prefix breaks at little cost ({break_numbers})")
    else:
        yield Verdict("pass", "the prefix never breaks")


def _rewrite_verdict(status: Status, message: str, trace: Trace, rewrites: Rewrites) -> Verdict:
    """Returns a verdict that shows the first of the `rewrites` with the commonest cause, and what they all cost."""
    explained = [explain_break(exchange, trace) for exchange, _ in rewrites]
    commonest = mode(each.cause for each in explained)
    first_break, report = next(each for each in explained if each.cause == commonest), cache_report(trace)
    tokens = sum(repeated_tokens(exchange) for exchange, _ in rewrites)
    lost = format_cost(tokens, sum(rewrite.dollars for _, rewrite in rewrites))
    evidence = {
        "where": f"{first_break.where}; likely cause: {first_break.cause}",
        "was": first_break.was,
        "now": first_break.now,
        "cost": f"{lost}, paid again; the hit rate is {report.hit_rate:.0%} and could be {report.best_rate:.0%}",
        "total": cache_cost(trace).comparison,
    }
    return Verdict(status, message, first_break.request, evidence, cause=first_break.cause)


def markers(trace: Trace) -> Iterator[Verdict]:
    """Checks that cache markers are set, and set well, for a vendor that caches only at markers."""
    cacheable = [exchange for exchange in trace.answered if exchange.needs_markers]
    if len(cacheable) < 2:
        yield Verdict("pass", "no markers are needed")
    elif any(exchange.request.markers for exchange in cacheable):
        yield _judge_marker_placement(cacheable, trace)
    elif any(exchange.reported and exchange.reported.read for exchange in cacheable):
        yield Verdict("pass", "the vendor reports hits, though the log shows no marker")
    elif "wire" in trace.lacks and not all(
        exchange.reported and not exchange.reported.written for exchange in cacheable
    ):
        # In such a log, only the vendor's report that no request wrote to the cache proves that there were no markers.
        yield Verdict("inconclusive", "the log may leave the markers out of its requests")
    elif not any(exchange.missed.read for exchange in cacheable):
        yield Verdict("pass", "no request repeats enough of an earlier one for markers to help")
    else:
        message = "no request has a cache marker, so this vendor caches nothing"
        evidence = {"cost": _describe_saving(cacheable)}
        yield Verdict("warn", message, cacheable[0].number, evidence, cause=causes.NO_MARKERS)


def _judge_marker_placement(exchanges: Sequence[Exchange], trace: Trace) -> Verdict:
    # `prefix` judges what a break costs, and a side call (`aside`) is seldom worth a marker.
    judged = [exchange for exchange in exchanges if not exchange.breaks_prefix and not exchange.aside]
    misses = [exchange for exchange in judged if missed_dollars(exchange)]
    cost = cache_cost(trace)
    if not misses or (status := cost.status(cost.of_markers)) == "pass":
        return Verdict("pass", "markers are set")
    beyond_look_back = [exchange for exchange in misses if exchange.beyond_look_back]
    stuck = [exchange for exchange in _since_markers_last_moved(judged) if missed_dollars(exchange)]
    if len(stuck) > 1 and _missed_dollars(stuck) > cost.of_markers / 2:
        misses = stuck
        message = "the cache markers stop moving with the conversation, so more and more of the prompt is not cached"
        cause = causes.MARKERS_STUCK
        hint = "take the oldest marker away when you add one"
    elif _missed_dollars(beyond_look_back) > cost.of_markers / 2:
        # That takes replies with very many calls, which are rare.
        status, misses = "warn", beyond_look_back
        message = "the cache markers are too far past the cached prefix for the vendor's look-back to find it"
        cause = causes.MARKERS_BEYOND_LOOK_BACK
        hint = "keep a marker where the previous request had its last one"
    elif _markers_never_move(judged[len(judged) // 2 :]):
        message = "the cache markers never move while the conversation grows, so what follows them is never cached"
        cause = causes.MARKERS_NEVER_MOVE
        hint = "move a marker to the newest message in each request"
    else:
        message = "the cache markers leave much of the repeated prompt uncached"
        cause = causes.MARKERS_COVER_TOO_LITTLE
        hint = "mark the last block that the next request will repeat"
    read = sum_usage(judged).read
    ideal_read = read + sum(exchange.missed.read for exchange in judged)
    evidence = {
        "read": f"{read:,} tokens, where ideal markers would read {ideal_read:,}",
        "cost": _describe_saving(misses),
        "total": cost.comparison,
        "hint": hint,
    }
    return Verdict(status, message, misses[0].number, evidence, cause=cause)


def _describe_saving(exchanges: Sequence[Exchange]) -> str:
    tokens = sum(exchange.missed.read for exchange in exchanges)
    return f"ideal markers would save {format_cost(tokens, _missed_dollars(exchanges))}"


def _missed_dollars(exchanges: Sequence[Exchange]) -> float:
    """Returns what ideal markers would have saved."""
    return sum(exchange.missed.dollars for exchange in exchanges)


def _marker_positions(exchange: Exchange) -> tuple[int, ...]:
    return tuple(marker.position for marker in exchange.request.markers)


def _markers_never_move(exchanges: Sequence[Exchange]) -> bool:
    """Whether every request has its markers at the same positions, although the number of messages changes."""
    message_counts = {len(exchange.request.messages) for exchange in exchanges}
    return len(set(map(_marker_positions, exchanges))) == 1 and len(message_counts) > 1


def _since_markers_last_moved(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Returns the last exchanges, whose markers are all at the same positions.

    The list is empty if the markers never moved with the conversation, since that may be deliberate.
    """
    if len(set(map(_marker_positions, exchanges))) < _MIN_MARKER_LAYOUTS:
        return []
    last_positions = _marker_positions(exchanges[-1])
    return list(takewhile(lambda exchange: _marker_positions(exchange) == last_positions, reversed(exchanges)))[::-1]


def budget(trace: Trace) -> Iterator[Verdict]:
    """Checks the run against the user's budgets for its cost and its cache hit rate."""
    limits = trace.case.settings.budget
    spent = sum_usage(trace.answered).dollars
    real_usages = [exchange.reported for exchange in trace.answered if exchange.reported]
    real_read = sum(usage.read for usage in real_usages)
    real_prompt = sum(usage.prompt for usage in real_usages)
    real_rate_is_met = real_prompt > 0 and real_read >= (limits.hit_rate or 0) * real_prompt
    if "wire" in trace.lacks and (limits.dollars is not None or (limits.hit_rate and not real_rate_is_met)):
        yield Verdict("inconclusive", "without the requests as they were sent, their cost is only a guess")
        return
    if limits.dollars is not None and spent > limits.dollars and any(map(vendor_beats_estimate, trace.answered)):
        yield Verdict("inconclusive", "the estimate is over the budget, but the vendor cached more than it assumes")
    elif limits.dollars is not None and spent > limits.dollars:
        shown_spent, shown_limit = _format_distinctly(spent, limits.dollars, decimals=2)
        message = f"the run costs about ${shown_spent} (estimate), and the budget is ${shown_limit}"
        detail = Detail("dollars", amount=round(spent, _MAX_DECIMALS))
        yield Verdict("fail", message, cause=causes.OVER_COST_BUDGET, detail=detail)
    required_rate = 0 if real_rate_is_met else limits.hit_rate
    # A short run cannot reach a high rate whatever the harness does, so the rate must have been possible.
    if required_rate and (report := cache_report(trace)).hit_rate < required_rate <= report.best_rate:
        shown_lost, _ = _format_distinctly(report.dollars_lost, 0, decimals=2)
        evidence = {"cost": f"about ${shown_lost} (estimate); {report.best_rate:.0%} is possible"}
        shown_rate, shown_required = _format_distinctly(100 * report.hit_rate, 100 * required_rate, decimals=0)
        message = f"the hit rate is {shown_rate}%, and the budget asks for {shown_required}%"
        detail = Detail("share of the prompt not read from the cache", amount=round(1 - report.hit_rate, 3))
        yield Verdict("fail", message, None, evidence, cause=causes.UNDER_HIT_RATE_BUDGET, detail=detail)
    yield Verdict("pass", "no budget is missed")


def _format_distinctly(first: float, second: float, decimals: int) -> tuple[str, str]:
    """Formats two numbers, with more than `decimals` places if they would otherwise look equal."""
    while decimals < _MAX_DECIMALS and first != second and round(first, decimals) == round(second, decimals):
        decimals += 1
    return f"{first:.{decimals}f}", f"{second:.{decimals}f}"
