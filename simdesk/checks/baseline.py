"""Loads, saves and matches baselines. A baseline lists a team's known failures, so that only new ones fail its CI."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from simdesk.core.io.files import MEGABYTE, decode_json, read_text, require_version
from simdesk.core.io.output_kinds import BASELINE
from simdesk.core.io.outputs import write_output
from simdesk.core.trace.verdict import Detail, Miss, Verdict

FORMAT = "simdesk-baseline"
VERSION = 2
MAX_BYTES = 10 * MEGABYTE

_MAX_MAGNIFICATION = 8
"""A scale factor that was measured near the screen's origin is imprecise. This caps the tolerance allowed for that."""
_AMOUNT_TOLERANCE = 1.1
"""An accepted overrun of a budget covers amounts up to this multiple of its own."""


class AcceptedFailure(Struct, frozen=True, omit_defaults=True):
    """One entry of a baseline."""

    check: str
    cause: str
    detail: Detail | None = None
    """None in an entry from version 1, which did not record it. Such an entry covers every detail."""

    def covers(self, verdict: Verdict) -> bool:
        """Whether `verdict` reports the defect that this entry accepts."""
        if (self.check, self.cause) != verdict.defect:
            return False
        return self.detail is None or _detail_covers(self.detail, verdict.detail or Detail())

    def __str__(self) -> str:
        detail = str(self.detail or "")
        return f"{self.check}: {self.cause} ({detail})" if detail else f"{self.check}: {self.cause}"


class _Baseline(Struct):
    format: str
    version: int
    accepted: list[AcceptedFailure]


def _detail_covers(known: Detail, found: Detail) -> bool:
    if known.text != found.text or found.amount > known.amount * _AMOUNT_TOLERANCE:
        return False
    if known.after_fault and not found.after_fault:
        return False
    if known.miss and found.miss:
        return _has_same_offset(known.miss, found.miss) or _has_same_factor(known.miss, found.miss)
    return known.miss == found.miss


def _has_same_offset(known: Miss, found: Miss) -> bool:
    """Whether two misplaced actions are off by the same distance.

    The distance may be in the screen's pixels or in the model's, since a harness may add it before or after scaling.
    """
    tolerance = max(1, known.scale, found.scale)
    return any(
        all(abs(one * factor - other) <= tolerance for one, other in zip(known.offset, found.offset, strict=True))
        for factor in (1, found.scale / known.scale)
    )


def _has_same_factor(known: Miss, found: Miss) -> bool:
    """Whether two misplaced actions had their coordinates multiplied by the same factor, on each axis."""
    rounding = max(1, known.scale, found.scale)
    for aimed, landed, now_aimed, now_landed in zip(known.aimed, known.landed, found.aimed, found.landed, strict=True):
        if not aimed:
            # A coordinate of 0 does not reveal a factor.
            return False
        # With the same factor, the landing points are in the same ratio as the aimed points. The tolerance is the
        # rounding error of the new point, plus the magnified error of the known one.
        magnification = now_aimed / aimed
        if abs(landed * magnification - now_landed) > rounding * (1 + min(abs(magnification), _MAX_MAGNIFICATION)):
            return False
    return True


def entries_for(failures: Iterable[Verdict]) -> list[AcceptedFailure]:
    """Returns one entry for each failure that no earlier entry covers."""
    entries: list[AcceptedFailure] = []
    # An entry from a plain run also covers the same failure after a fault, so those come first.
    for verdict in sorted(failures, key=lambda verdict: bool(verdict.detail and verdict.detail.after_fault)):
        if not any(entry.covers(verdict) for entry in entries):
            entries.append(AcceptedFailure(verdict.check, verdict.cause, verdict.detail or Detail()))
    return entries


def extend_baseline(baseline: Sequence[AcceptedFailure], failures: Sequence[Verdict]) -> list[AcceptedFailure]:
    """Returns the baseline with the failures added. Their entries replace a version 1 entry with the same cause."""
    defects = {verdict.defect for verdict in failures}
    kept = [entry for entry in baseline if entry.detail is not None or (entry.check, entry.cause) not in defects]
    return kept + entries_for(verdict for verdict in failures if not any(entry.covers(verdict) for entry in kept))


def load_baseline(path: Path) -> tuple[AcceptedFailure, ...]:
    text = read_text(path, MAX_BYTES)
    require_version(text, FORMAT, VERSION, path)
    return tuple(decode_json(text, _Baseline, path).accepted)


def save_baseline(entries: Iterable[AcceptedFailure], path: Path) -> None:
    baseline = _Baseline(FORMAT, VERSION, sorted(entries, key=str))
    write_output(path, BASELINE, [msgspec.json.format(msgspec.json.encode(baseline)), b"\n"])
