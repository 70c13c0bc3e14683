"""Finds the parameters with which a call gives its target, as a point, a box or a name."""

import re
from collections.abc import Iterator, Sequence

from simdesk.provider.inference.conventions import Conventions
from simdesk.provider.inference.lexicon import words_of
from simdesk.provider.inference.parameters import Assignment, Parameter, Value

_AIMING_ROLES = ("x", "y", "right", "bottom", "point", "box", "target", "label", "id", "")


def ways_to_aim(
    parameters: Sequence[Parameter],
    description: str,
    conventions: Conventions,
    prefix: str = "",
    is_named_only: bool = False,
) -> list[Assignment]:
    """Returns the ways to give one target. With `is_named_only`, a parameter of unknown meaning is not taken for it."""
    centred, upwards = (
        ":centred" if conventions.counts_from_centre else "",
        ":up" if conventions.counts_y_upwards else "",
    )
    x, y = f"{{{prefix}x{centred}}}", f"{{{prefix}y{centred}{upwards}}}"
    first, second = (y, x) if conventions.is_y_first else (x, y)
    box = "[{top}, {left}, {bottom}, {right}]" if conventions.is_y_first else "[{left}, {top}, {right}, {bottom}]"
    if not prefix and (parts := _box(parameters, box)):
        return [parts]
    xs, ys = ([each for each in parameters if each.role == axis and each.may_be_number] for axis in "xy")
    xs.sort(key=lambda each: each.is_bare_word and len(each.hint) > 2)
    if not xs and ys and ys[0].name == "v":
        xs = [each for each in parameters if each.name == "h"]
    if xs and ys:
        return [{xs[0]: Value(x), ys[0]: Value(y)}]
    roles = ("point", "box", "x", "y") if is_named_only else ("point", "box", "x", "y", "")
    numbers = [each for each in parameters if each.role in roles and each.kind == "number"]
    if len(numbers) > 2 and all(each.example for each in numbers):
        # The other numbers in an example, such as the length of a scroll, are smaller.
        pairs = [numbers[index : index + 2] for index in range(len(numbers) - 1)]
        numbers = max(pairs, key=lambda pair: min(_size_as_coordinate(each.example) for each in pair))
    if len(numbers) >= 2:
        axes = (numbers[0].role, numbers[1].role)
        order = (
            (y, x)
            if axes[0] == "y" or axes[1] == "x"
            else (x, y)
            if axes[0] == "x" or axes[1] == "y"
            else (first, second)
        )
        return [dict(zip(numbers, map(Value, order), strict=False))]
    for whole in (each for each in parameters if each.role in ("point", "box")):
        if whole.kind == "list":
            return [{whole: Value(box if whole.role == "box" and not prefix else f"[{first}, {second}]")}]
        if whole.may_be_text and conventions.has_coordinates and not _is_given_in_words(whole):
            forms = (form.replace("\0", first).replace("\1", second) for form in conventions.point_forms)
            return [{whole: Value(form, whole.kind == "string")} for form in forms]
    if named := [*_named_targets(parameters, description, conventions, prefix, is_named_only)]:
        return named[:2]
    unknown = [each for each in parameters if not each.role and each.may_be_number and not each.example]
    return [{unknown[0]: Value(first), unknown[1]: Value(second)}] if len(unknown) >= 2 and not is_named_only else []


def _size_as_coordinate(example: str) -> float:
    return 1000 if re.fullmatch(r"0?\.\d+", example) else float(example)


def _box(parameters: Sequence[Parameter], box: str) -> Assignment:
    """Returns the four numbers of a box, if the parameters have them."""
    sides = {"x": ["left", "right"], "y": ["top", "bottom"]}
    parts: Assignment = {}
    for each in parameters:
        if sides.get(each.role) or each.role in ("right", "bottom", "width", "height"):
            parts[each] = Value(f"{{{sides[each.role].pop(0) if each.role in sides else each.role}}}")
    if len({*parts.values()}) == len(parts) == 4:
        return parts
    numbers = [each for each in parameters if each.role in ("box", "point", "") and each.kind == "number"]
    for name in dict.fromkeys(each.name for each in numbers):
        group = [each for each in numbers if each.name == name]
        if len(group) == 4 and all(_size_as_coordinate(each.example or "99") > 9 for each in group[2:]):
            return dict(zip(group, map(Value, box[1:-1].split(", ")), strict=True))
    return {}


def _is_given_in_words(parameter: Parameter) -> bool:
    text = f"{parameter.hint} {parameter.description}".lower()
    is_example_of_words = not parameter.is_bare_word and re.search(r"[a-z]{3}", parameter.example)
    return bool(re.search(r"descri|visible|label|\bid\b", text) or is_example_of_words)


def _named_targets(
    parameters: Sequence[Parameter], description: str, conventions: Conventions, prefix: str, is_named_only: bool
) -> Iterator[Assignment]:
    for role in ("id", "target", "label", "point", *([] if is_named_only else ["text", ""])):
        for each in (each for each in parameters if each.role == role and each.kind in ("number", "string", "")):
            about = f"{each.name} {each.hint} {each.description}".lower()
            if role not in ("id", "target", "label") or not re.search(r"descri|visible|number|\bid\b", about):
                about = f"{about} {description.lower()}"
            is_listed = conventions.has_listing and "descri" not in about and role != "label"
            if role == "id" or (
                is_listed and (each.kind == "number" or re.search(r"\b(id|index|number(ed)?|ref)\b", about))
            ):
                yield {each: Value(f"{{{prefix}id}}", each.kind == "string")}
            elif not each.may_be_text or (role in ("text", "") and conventions.has_coordinates):
                continue
            elif role == "label" or ("descri" not in about and conventions.aims_by_visible_text):
                yield {each: Value(f"{{{prefix}label}}", True)}
            elif role == "target" or "descri" in f"{about} {conventions.prompt.lower()}":
                yield {each: Value(f"{{{prefix}target}}", True)}


def ways_to_drag(parameters: Sequence[Parameter], description: str, conventions: Conventions) -> list[Assignment]:
    aiming = [each for each in parameters if each.role in _AIMING_ROLES and each.kind != "boolean" and not each.choices]
    if len(numbers := [each for each in aiming if each.kind == "number" and each.role == "box"]) == 8:
        aiming = numbers
    ends = [each for each in aiming if re.search(r"\b(end|ending|to|dest\w*)\b", words_of(f"{each.name} {each.hint}"))]
    starts = [each for each in aiming if re.search(r"\b(start\w*|from|source)\b", words_of(each.name))]
    ends = (
        ends or [each for each in aiming if re.fullmatch("[xy]2", each.name or each.hint)] or aiming[len(aiming) // 2 :]
    )
    starts = starts or [each for each in aiming if each not in ends]
    if len(starts) == len(ends) == 4:
        # Each end is a box. One of no size will do.
        slots = [
            f"{{{prefix}_{axis}}}"
            for prefix in ("start", "end")
            for axis in ("yxyx" if conventions.is_y_first else "xyxy")
        ]
        return [dict(zip([*starts, *ends], map(Value, slots), strict=True))]
    both_ends = zip(
        ways_to_aim(starts, description, conventions, "start_"),
        ways_to_aim(ends, description, conventions, "end_"),
        strict=False,
    )
    return [start | end for start, end in both_ends] or ways_to_aim(parameters, description, conventions)
