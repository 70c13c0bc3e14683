"""Converts between a point and the other ways to give a target: a box, a description, visible text or a listed id."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simdesk.core.computer.driver import Element
from simdesk.core.computer.geometry import Point, Rect, Size, project
from simdesk.core.images.shown import ShownFrame
from simdesk.core.llm.listing import listed_ids
from simdesk.provider.dialects.dialect import UnsupportedAction

_POSITION = re.compile(r"the point (-?[\d.]{1,9})% from the left and (-?[\d.]{1,9})% from the top")
_BOX_SHARE = 0.008
"""Half the side of a box around a point, as a share of the space's width. A click on its corner counts as a miss."""


class NamedElement(NamedTuple):
    """Something on the screen that the model can name."""

    bounds: Rect
    """In the model's coordinates."""
    center: Point
    target: str
    """A description."""
    label: str
    id: str
    """Its id in the request's listing, or "" if it is not listed."""
    element: Element | None = None


class Targets(NamedTuple):
    """What the model of one request can aim at."""

    space: Size
    elements: Sequence[NamedElement] = ()

    def name_of(self, point: Point, kind: str) -> str:
        """Returns the "target", "label" or "id" of what is at `point`. Raises `UnsupportedAction` if it has none."""
        for element in reversed(self.elements):
            name: str = getattr(element, kind)
            is_aimed_at = max(abs(element.center.x - point.x), abs(element.center.y - point.y)) <= 1
            if is_aimed_at and self.find(name, kind) == element:
                return name
        if kind != "target" or not self.space.rect.contains(point):
            raise UnsupportedAction(f"the format aims by {kind}, and the request has no {kind} that fits only there")
        left, top = 100 * point.x / self.space.width, 100 * point.y / self.space.height
        return f"the point {left:.2f}% from the left and {top:.2f}% from the top"

    def find(self, name: str, kind: str) -> NamedElement | None:
        """Returns the one element with that name, if there is exactly one."""
        if kind == "target" and (position := _POSITION.fullmatch(name)):
            shares = (float(position[1]), float(position[2]))
            point = Point(*(round(share * side / 100) for share, side in zip(shares, self.space, strict=True)))
            return NamedElement(Rect(*point, 1, 1), point, name, "", "")
        found = [element for element in self.elements if name and getattr(element, kind) == name]
        return found[0] if len(found) == 1 else None

    def find_description_in(self, text: str) -> str:
        """Returns the description that `text` quotes, as a grounder's prompt does, or else an element's label in it."""
        names = [element.target for element in self.elements if element.target in text] + _positions(text)
        labels = (element.label for element in self.elements if re.search(rf"\b{re.escape(element.label)}\b", text))
        return max(names or [*labels], key=len, default="")


def _positions(text: str) -> list[str]:
    return [position[0] for position in _POSITION.finditer(text)]


def targets_in(scene: ShownFrame, space: Size, listing: Sequence[str]) -> Targets:
    """Returns what a model can name in a frame. `listing` has the lines of the request that give the elements ids."""
    elements = []
    ids = listed_ids([*scene.nodes, *scene.view.scrolled_away], listing)
    for node in (*scene.view.scrolled_away, *scene.nodes):
        corners = (Point(node.bounds.x, node.bounds.y), Point(node.bounds.right, node.bounds.bottom), node.center)
        start, end, center = (project(corner, scene.span, space.rect) for corner in corners)
        bounds = Rect(*start, max(1, end.x - start.x), max(1, end.y - start.y))
        if node.name:
            element = Element.of(node)
            elements.append(NamedElement(bounds, center, element.description, node.name, ids.get(node.id, ""), element))
    return Targets(space, elements)


def box_around(x: float, y: float, width: float, height: float) -> dict[str, float]:
    """Returns the parts of a small box whose centre is (x, y), in a space of that width and height."""
    half = _BOX_SHARE * width
    half = max(0, min(round(half) if isinstance(x, int) else half, x, y, width - x, height - y))
    parts = {"left": x - half, "top": y - half, "right": x + half, "bottom": y + half}
    return {name: round(value, 6) for name, value in (parts | {"width": 2 * half, "height": 2 * half}).items()}


def center_of_box(parts: dict[str, float]) -> tuple[float, float]:
    """Raises `KeyError` or `TypeError` if a part is missing or is no number."""
    left, top = parts["left"], parts["top"]
    right, bottom = (
        (parts["right"], parts["bottom"]) if "right" in parts else (left + parts["width"], top + parts["height"])
    )
    return (left + right) / 2, (top + bottom) / 2
