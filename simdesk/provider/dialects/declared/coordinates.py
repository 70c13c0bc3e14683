"""Converts the name of a format's coordinate space to the grid in which its points are written."""

import re

from simdesk.core.computer.geometry import Size
from simdesk.provider.dialects.conventions import GRIDS_BY_MAXIMUM
from simdesk.provider.dialects.verbs import CoordinateGrid

STATED = "stated"
"""The pixels of the size that each request's prompt states, whatever the size of its picture."""
_GRIDS = {
    "pixels": CoordinateGrid(),
    "thousandths": GRIDS_BY_MAXIMUM[1000],
    "fractions": GRIDS_BY_MAXIMUM[1],
    "percent": GRIDS_BY_MAXIMUM[100],
}
SPACE_NAMES = (*_GRIDS, STATED)
_GRID_SIZE = re.compile(r"([1-9]\d{0,4})x([1-9]\d{0,4})")
_SIZE_IN_PROSE = re.compile(r"\b([1-9]\d{2,4}) ?(?:[x×]|by|(?:pixels? |px )?wide,? (?:and|by)) ?([1-9]\d{2,4})\b")


def is_space_name(name: str) -> bool:
    return name in SPACE_NAMES or bool(_GRID_SIZE.fullmatch(name))


def stated_size(prompt: str) -> Size | None:
    """Returns the size in the first sentence about coordinates that has one, or else the prompt's first size."""
    sentences = sorted(re.split(r"\.\s", prompt), key=lambda sentence: "coordinate" not in sentence.lower())
    found = next(filter(None, map(_SIZE_IN_PROSE.search, sentences)), None)
    return Size(int(found[1]), int(found[2])) if found else None


def grid_named(name: str, prompt: str) -> CoordinateGrid:
    if size := _GRID_SIZE.fullmatch(name):
        return CoordinateGrid(Size(int(size[1]), int(size[2])))
    return CoordinateGrid(stated_size(prompt)) if name == STATED else _GRIDS[name or "pixels"]
