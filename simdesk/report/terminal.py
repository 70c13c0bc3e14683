"""The report for people: a line for each run, and the evidence for whatever is amiss."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

from click import style

from simdesk.core.plural import plural
from simdesk.core.verdict import NO_GOAL, Status, Verdict
from simdesk.report.result import Result

_LABELS: dict[Status, tuple[str, str]] = {
    "fail": ("FAIL", "red"),
    "warn": ("warn", "yellow"),
    "inconclusive": ("open", "cyan"),
    "pass": ("pass", "green"),
}


def status_of(result: Result) -> Status:
    # What a log cannot show says nothing about the run, unless the log shows nothing at all.
    statuses = {verdict.status for verdict in result.verdicts if verdict.message != NO_GOAL}
    if result.case is None and "pass" in statuses:
        statuses.discard("inconclusive")
    return next(status for status in _LABELS if status in statuses)


def describe(result: Result, width: int, already_told: set[tuple[str, str]]) -> Iterator[str]:
    """A warning that is in `already_told` is not repeated; those printed are added to it."""
    if result.ending == "skipped":
        yield f"{style('skip', dim=True)}  {plain(result.scenario):<{width}}  {result.verdicts[0].message}"
        return
    label, color = _LABELS[status_of(result)]
    figures = [
        plural(result.requests, "request"),
        plural(result.actions, "action"),
        f"cache {result.cache.hit_rate:.0%}" + " (best-effort estimate)" * result.cache.best_effort,
    ]
    if result.score is not None:
        figures.append(f"score {result.score:.2f}")
    figures += result.faults
    if result.ending != "finished":
        figures.append(result.ending)
    yield f"{style(label, color, bold=True)}  {plain(result.scenario):<{width}}  {', '.join(figures)}"
    for status in ("fail", "warn", "inconclusive"):
        for verdict in result.verdicts:
            repeated = status != "fail" and (verdict.check, verdict.message) in already_told
            if verdict.status == status and not repeated and not (status == "inconclusive" and result.failed):
                already_told.add((verdict.check, verdict.message))
                yield from _explain(verdict)
    told = {verdict.message for verdict in result.verdicts if not result.failed}
    yield from (f"      note: {plain(notice)}" for notice in result.notices if notice not in told)
    if result.failed:
        yield f"      {style('replay:', bold=True)} {plain(result.replay)}"
        yield ""


def _explain(verdict: Verdict) -> Iterator[str]:
    where = f" at request {verdict.request}" if verdict.request else ""
    remark = "" if verdict.status == "fail" else f" ({verdict.status})"
    heading = style(f"{verdict.check}{where}{remark}:", _LABELS[verdict.status][1])
    yield f"      {heading} {plain(verdict.message)}"
    for label, text in verdict.evidence.items():
        yield f"        {style(f'{label:<6}', dim=True)} {plain(text)}"


def total(results: list[Result]) -> str:
    counts = Counter("skipped" if result.ending == "skipped" else status_of(result) for result in results)
    words = {
        "pass": "passed",
        "warn": "with warnings",
        "inconclusive": "inconclusive",
        "skipped": "skipped",
        "fail": "failed",
    }
    tally = ", ".join(f"{counts[status]} {word}" for status, word in words.items() if status in counts)
    return f"{tally}. Tokens, cache rates and prices are estimates."


def plain(text: str) -> str:
    """Control characters spelled out, so that text from a log or a harness cannot steer the terminal."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cf", "Cs") else char for char in text)
