"""Compares what a run has cost with what it would have cost with sound cache markers and batched pruning.

That reference sends the same conversation. Its markers read all that can be read, and it prunes as much as the harness
does, but in batches of the cheapest size. Larger batches break the cache less often, and carry more old tokens.
"""

from collections.abc import Sequence
from typing import NamedTuple

from simdesk.checks.cache_breaks import cache_report
from simdesk.checks.exemptions import fired_faults_by_request
from simdesk.core.llm.exchange import Exchange, PrefixRewrite, Usage, sum_usage
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import Status

FAILING_RATIO, WARNING_RATIO = 2.0, 1.25
_MAX_BATCH_REQUESTS = 25
"""The reference prunes at least this often."""
_PRUNING_CAUSES = ("image pruning", "dropped turns", "compaction", "rewritten history")
_CONTEXT_FILLING_FAULTS = {"several-calls", "detour", "heavy-screenshot", "overflow", "full-context"}
"""These faults fill the context suddenly, so that even a harness which prunes in batches must prune at once."""

Rewrites = Sequence[tuple[Exchange, PrefixRewrite]]


class CacheCost(NamedTuple):
    """The dollars that the reference would cost, and those that each kind of mistake has added."""

    reference: float
    of_breaks: float
    of_markers: float
    of_last_messages: float
    """Rewriting only the last message is how a harness without a history works, so it never fails."""
    breaks: Rewrites
    """Those that the harness could have avoided."""
    last_message_rewrites: Rewrites
    means_to_cache: bool
    """False if the vendor caches only at markers, and the harness sets none."""

    def ratio(self, waste: float) -> float:
        return 1 + waste / self.reference if self.reference > 0 else 1

    def status(self, waste: float) -> Status:
        """Judges `of_breaks` or `of_markers`. The larger of the two answers for both."""
        if self.means_to_cache and waste >= max(self.of_breaks, self.of_markers):
            waste = self.of_breaks + self.of_markers
        if self.ratio(waste) < WARNING_RATIO:
            return "pass"
        return "fail" if self.means_to_cache and self.ratio(waste) >= FAILING_RATIO else "warn"

    @property
    def comparison(self) -> str:
        ratio = self.ratio(self.of_breaks + self.of_markers + self.of_last_messages)
        return f"the run costs {ratio:.1f} times as much as with sound markers and batched pruning"


def cache_cost(trace: Trace) -> CacheCost:
    if (key := ("cache_cost", len(trace.events))) not in trace.memo:
        trace.memo[key] = _build_cache_cost(trace)
    cost: CacheCost = trace.memo[key]
    return cost


def _build_cache_cost(trace: Trace) -> CacheCost:
    # A real vendor may have answered a request that simdesk cannot parse, and which so has no messages.
    answered = [exchange for exchange in trace.answered if exchange.request.messages and not exchange.aside]
    reported = {exchange.number: exchange.reported for exchange in answered}
    rewrites = [
        (exchange, exchange.rewrite)
        for exchange in answered
        if exchange.rewrite and not _vendor_read_despite(exchange.rewrite, exchange, reported)
    ]
    cacheable = [exchange for exchange in answered if exchange.needs_markers]
    has_hits = any(exchange.reported and exchange.reported.read for exchange in cacheable)
    means_to_cache = not cacheable or has_hits or any(exchange.request.markers for exchange in cacheable)
    breaks = _avoidable([(exchange, rewrite) for exchange, rewrite in rewrites if exchange.breaks_prefix], trace)
    last_message_rewrites = [(exchange, rewrite) for exchange, rewrite in rewrites if rewrite.in_last_message]
    # At a break, markers near the end also miss what comes before it. That is the break's cost.
    broken = {exchange.number for exchange in answered if exchange.breaks_prefix and means_to_cache}
    of_markers = sum(missed_dollars(exchange) for exchange in answered if exchange.number not in broken)
    costs = [rewrite.dollars + (missed_dollars(exchange) if means_to_cache else 0) for exchange, rewrite in breaks]
    of_breaks = sum(costs) - _cost_in_batches(breaks, costs, trace) if len(breaks) > 1 else 0
    of_last_messages = sum(rewrite.dollars for _, rewrite in last_message_rewrites)
    reference = sum_usage(answered).dollars - of_breaks - of_markers - of_last_messages
    return CacheCost(reference, of_breaks, of_markers, of_last_messages, breaks, last_message_rewrites, means_to_cache)


def _cost_in_batches(breaks: Rewrites, costs: list[float], trace: Trace) -> float:
    """Returns the least that the breaks which prune could cost if several were made at once. Others need not be."""
    report = cache_report(trace)
    pruning = {detail.request for detail in report.details if detail.cause in _PRUNING_CAUSES}
    pruning_costs = [cost for (exchange, _), cost in zip(breaks, costs, strict=True) if exchange.number in pruning]
    if not pruning_costs:
        return 0
    count, period = len(pruning_costs), report.period or 1
    keeping = sum(rewrite.removed.dollars for exchange, rewrite in breaks if exchange.number in pruning)
    # What a break removes is kept for longer in a batch of `size` breaks: on average for half of the batch.
    return min(
        sum(pruning_costs) / count * (count // size) + keeping * period * (min(size, count) - 1) / 2
        for size in range(1, max(1, _MAX_BATCH_REQUESTS // period) + 1)
    )


def _avoidable(breaks: Rewrites, trace: Trace) -> Rewrites:
    """Leaves out the breaks that follow a rejected request, or a fault that filled the context."""
    forcing = {number for number, kinds in fired_faults_by_request(trace).items() if kinds & _CONTEXT_FILLING_FAULTS}
    forcing |= {exchange.number for exchange in trace.exchanges if exchange.rejection}
    return [
        (exchange, rewrite)
        for exchange, rewrite in breaks
        if forcing.isdisjoint(range(rewrite.previous, exchange.number))
    ]


def missed_dollars(exchange: Exchange) -> float:
    """Returns what ideal markers would have saved, unless the real vendor's figures contradict that."""
    return 0 if vendor_beats_estimate(exchange) else exchange.missed.dollars


def _vendor_read_despite(rewrite: PrefixRewrite, exchange: Exchange, reported: dict[int, Usage | None]) -> bool:
    """Whether the real vendor read most of the rewritten tokens from its cache, as when a gateway repairs requests."""
    previous, current = reported.get(rewrite.previous), exchange.reported
    if not (previous and current and current.read):
        return False
    tokens_paid_again = previous.prompt - current.read
    return tokens_paid_again < rewrite.tokens / 2


def vendor_beats_estimate(exchange: Exchange) -> bool:
    """Whether the real vendor's hit rate is more than halfway from the simulated rate to that of ideal markers."""
    real, simulated = exchange.reported, exchange.usage
    # The two rates are cross-multiplied, which avoids dividing by an empty prompt.
    return bool(real and real.read * simulated.prompt > (simulated.read + exchange.missed.read / 2) * real.prompt)
