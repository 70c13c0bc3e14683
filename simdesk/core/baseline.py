"""The failures that a team knows of, so that only new ones fail its CI."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from simdesk.core.files import MEGABYTE, decode_json, read_text, require_version, write_atomically
from simdesk.core.verdict import Defect

FORMAT = "simdesk-baseline"
VERSION = 1
MAX_BYTES = 10 * MEGABYTE


class _Entry(Struct):
    check: str
    cause: str


class _Baseline(Struct):
    format: str
    version: int
    accepted: list[_Entry]


def load_baseline(path: Path) -> frozenset[Defect]:
    text = read_text(path, MAX_BYTES)
    require_version(text, FORMAT, VERSION, path)
    return frozenset((entry.check, entry.cause) for entry in decode_json(text, _Baseline, path).accepted)


def save_baseline(defects: Iterable[Defect], path: Path) -> None:
    baseline = _Baseline(FORMAT, VERSION, [_Entry(*defect) for defect in sorted(set(defects))])
    write_atomically(path, [msgspec.json.format(msgspec.json.encode(baseline)), b"\n"])
