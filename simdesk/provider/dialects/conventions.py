"""Infers a tool's conventions from its schema and descriptions.

These are the coordinate system of its points, the members that hold x and y, the unit and direction of a scroll, and
the values that a parameter allows.
"""

import re
from collections.abc import Sequence

from simdesk.core.computer.geometry import PIXELS_PER_NOTCH, THOUSANDTHS, Size
from simdesk.provider.apis.fields import Json
from simdesk.provider.dialects.dialect import UnsupportedAction
from simdesk.provider.dialects.schemas import as_object
from simdesk.provider.dialects.verbs import CoordinateGrid, Verb

THOUSANDTHS_GRID = CoordinateGrid(THOUSANDTHS)
GRIDS_BY_MAXIMUM = {
    1: CoordinateGrid(Size(10_000, 10_000), steps_per_unit=10_000),
    100: CoordinateGrid(Size(10_000, 10_000), steps_per_unit=100),
    999: THOUSANDTHS_GRID,
    1000: THOUSANDTHS_GRID,
}
"""The coordinate system that each largest coordinate implies.

Points are integers, so fractions (up to 1) and percentages (up to 100) are scaled to a grid of 10,000 steps.
"""
_RANGE = re.compile(r"(?<![\d.])0(?:\.0)?\s*(?:-|–|to|and|,|\.\.)\s*(1000|999|100|1)(?:\.0)?(?!\.?\d)")
"""Matches a range such as "0-1000" or "0.0 to 1.0", and captures its maximum."""
_SIZE = re.compile(r"\b([1-9]\d{2,3}) ?[x×] ?([1-9]\d{2,3})\b")
"""Matches a size such as "1280x800"."""
_RELATIVE = re.compile(r"normali[sz]ed|fraction|percent|proportion")
_DIRECTION_PAIR = re.compile(r"\b(up|down|left|right)(/| or | and )(up|down|left|right)\b")
_WEB_DELTA = re.compile(r"(scroll|delta)_?[xy]", re.IGNORECASE)
"""Matches parameter names that come from browsers, where they count pixels rightwards and downwards."""


def infer_grid(axes: Sequence[Json], tool_description: str) -> CoordinateGrid:
    """Infer the coordinate system from `axes`, the schemas of a point's parameters, and from the tool's description."""
    limits = {_number(_item_schema(axis), "maximum") for axis in axes}
    if len(limits) == 1 and (limit := limits.pop()) in GRIDS_BY_MAXIMUM:
        return GRIDS_BY_MAXIMUM[int(limit)]
    text = " ".join(map(_description, axes))
    if size := _SIZE.search(text):
        return CoordinateGrid(Size(int(size[1]), int(size[2])))
    text += " " + " ".join(
        sentence
        for sentence in _sentences(tool_description)
        if re.search(r"coordinate|position|resolution|\bx\b", sentence)
    )
    ranges = {int(maximum) for maximum in _RANGE.findall(text)}
    # "0-1000" next to another large number, as in "0-800", is the size of a screen and not a normalised range.
    if len(ranges) == 1 and set(re.findall(r"\d{3,}", text)) <= {"100", "999", "1000"}:
        return GRIDS_BY_MAXIMUM[ranges.pop()]
    if re.search(r"\b(1000|999) ?[x×,] ?\1\b", text):
        return THOUSANDTHS_GRID
    if "pixel" not in text and _RELATIVE.search(text):
        return CoordinateGrid(ambiguity="its coordinates are normalised, but it does not say to what range")
    return CoordinateGrid()


def units_per_notch(verb: Verb, name: str) -> int:
    """Return how many units of the scroll parameter `name` make one notch of the wheel."""
    if stated := stated_units_per_notch(verb, name):
        return stated
    # A large default suggests pixels.
    return PIXELS_PER_NOTCH if abs(_number(verb.parameters.get(name, {}), "default")) >= PIXELS_PER_NOTCH else 1


def stated_units_per_notch(verb: Verb, name: str) -> int | None:
    """Like `units_per_notch`, but None if the tool leaves the unit open.

    The parameter's name and description decide, or else the tool's description if the tool only scrolls (it has no
    `selector` to choose among actions).
    """
    schema = verb.parameters.get(name, {})
    for text in (f"{name} {_description(schema)}", "" if verb.selector else verb.description.lower()):
        if re.search(r"\b(notch(es)?|clicks|ticks|lines|steps)\b", text):
            return 1
        if re.search(r"\b(pixels?|px)\b(?! (coordinate|position))", text):
            return PIXELS_PER_NOTCH
    # Gemini's `magnitude` and a browser's deltas are pixels.
    return PIXELS_PER_NOTCH if name == "magnitude" or _WEB_DELTA.fullmatch(name) else None


def scroll_sign(verb: Verb, name: str, forwards: str, backwards: str) -> int:
    """Return 1 if a positive value of the parameter `name` scrolls `forwards`, or -1 if it scrolls `backwards`.

    Raises `UnsupportedAction` if neither the descriptions nor the parameter's name tell which.
    """
    sentences = _sentences(_description(verb.parameters.get(name, {})))
    for source in (sentences, _sentences(verb.description)):
        if sign := stated_sign(source, forwards, backwards):
            return sign
    if _WEB_DELTA.fullmatch(name) and not re.search("positive|negative", " ".join(sentences)):
        return 1
    raise UnsupportedAction(f"it does not say whether a positive `{name}` scrolls {forwards} or {backwards}")


def stated_sign(sentences: Sequence[str], forwards: str, backwards: str) -> int:
    """Return 1 if the sentences agree that a positive number goes `forwards`, -1 for `backwards`, and otherwise 0."""
    signs = set()
    for sentence in sentences:
        polarities = re.findall(r"positive|negative", sentence)
        directions = re.findall(
            rf"\b({forwards}|{backwards})(?:wards?)?\b", _without_opposite_pairs(sentence, forwards)
        )
        # Pair the words in order, as in "positive scrolls down, negative up". True means that positive is forwards.
        if len(polarities) == len(directions):
            signs |= {
                (polarity == "positive") == (direction == forwards)
                for polarity, direction in zip(polarities, directions, strict=True)
            }
    if len(signs) != 1:
        return 0
    return 1 if signs.pop() else -1


def clamp_to_schema(schema: Json, number: float) -> float:
    return min(max(number, _number(schema, "minimum", number)), _number(schema, "maximum", float("inf")))


def allows_item_count(schema: Json, count: int) -> bool:
    return _number(schema, "minItems") <= count <= _number(schema, "maxItems", count)


def enum_choices(schema: Json) -> list[str]:
    """Return the strings to which a parameter, or each of its items, is limited. Empty if there is no enum."""
    values = _item_schema(schema).get("enum")
    return [value for value in values if isinstance(value, str)] if isinstance(values, list) else []


def _without_opposite_pairs(sentence: str, forwards: str) -> str:
    """Remove a phrase such as "up or down", which says nothing about the sign. A phrase such as "down/right" stays."""
    axis = {"down": {"up", "down"}, "right": {"left", "right"}}[forwards]
    return re.sub(_DIRECTION_PAIR, lambda found: "" if {found[1], found[3]} == axis else found[0], sentence)


def _item_schema(schema: Json) -> Json:
    """Return the schema of an array's items, or the schema itself if it has no items."""
    return items if isinstance(items := schema.get("items"), dict) else schema


def _number(schema: Json, key: str, default: float = 0) -> float:
    return value if isinstance(value := schema.get(key), int | float) else default


def _description(schema: Json) -> str:
    return str(schema.get("description", "")).lower()


def _sentences(text: str) -> list[str]:
    return re.split(r"\.\s|\n", text.lower())


_NAMED_AXES = (("x", "y"), ("left", "top"), ("horizontal", "vertical"))


def infer_axes(schema: Json, mapped_names: dict[str, str]) -> tuple[str, str] | None:
    """Return the members of an object that hold x and y, or None if that is unclear.

    They are the members with known names, after the user's mapping, or else the only pair whose names differ just in
    an x for a y.
    """
    members = list(as_object(schema.get("properties")))
    # A schema that lists no members accepts any, so the usual names will do.
    if not members:
        return "x", "y"
    by_name = {mapped_names.get(member, member).lower(): member for member in members}
    for x, y in _NAMED_AXES:
        if x in by_name and y in by_name:
            return by_name[x], by_name[y]
    pairs = [
        (by_name[name], by_name[y_name])
        for name in by_name
        for letter in re.finditer("x", name)
        if (y_name := f"{name[: letter.start()]}y{name[letter.end() :]}") in by_name
    ]
    return pairs[0] if len(pairs) == 1 else None


def is_object_schema(schema: Json) -> bool:
    return schema.get("type") == "object" or "properties" in schema
