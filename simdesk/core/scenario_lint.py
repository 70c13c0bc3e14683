"""Mistakes in a scenario that its types cannot rule out, such as a name that no widget has."""

from collections.abc import Iterator

from msgspec.structs import fields

from simdesk.core.errors import suggestion
from simdesk.core.scenario import ANY_NAME, ROLES, Effect, Match, Named, Rule, Scenario, Spec, Widget, Window
from simdesk.core.yaml_file import Place

VERSION = 1
SIDES = range(200, 8193)

_VERBS = {Rule: ("click", "fill", "scroll", "key", "finish"), Effect: ("set", "open", "close", "move")}


def mistakes(scenario: Scenario) -> Iterator[tuple[Place, str]]:
    if scenario.version > VERSION:
        yield (("version",), f"format version {scenario.version} needs a newer simdesk; this one reads {VERSION}")
    if not all(side in SIDES for side in scenario.screen):
        yield ("screen",), f"each side of the screen must be {SIDES[0]} to {SIDES[-1]} pixels"
    specs = list(_walk(scenario, ()))
    known = _names([spec for _, spec in specs])
    for place, spec in specs:
        for cause in _faults(spec, known):
            yield place, cause


def _walk(spec: Spec, place: Place) -> Iterator[tuple[Place, Spec]]:
    yield place, spec
    for field in fields(spec):
        value = getattr(spec, field.name)
        if isinstance(value, Spec):
            yield from _walk(value, (*place, field.encode_name))
        elif isinstance(value, tuple):
            for index, item in enumerate(value):
                if isinstance(item, Spec):
                    yield from _walk(item, (*place, field.encode_name, index))


def _names(specs: list[Spec]) -> dict[str, set[str]]:
    known: dict[str, set[str]] = {role: set() for role in ("", *ROLES)}
    for spec in specs:
        if isinstance(spec, Window):
            known["window"].add(spec.title)
        elif isinstance(spec, Widget):
            known[spec.role].add(spec.name)
            known["item"].update(spec.items)
    return known


def _faults(spec: Spec, known: dict[str, set[str]]) -> Iterator[str]:
    if isinstance(spec, Named):
        yield from _exactly_one(spec, (*ROLES, "row") if isinstance(spec, Widget) else ROLES)
    if verbs := _VERBS.get(type(spec)):
        yield from _exactly_one(spec, verbs)
    if isinstance(spec, Match) and spec.name not in (ANY_NAME, *known[spec.role]):
        yield f"there is no {spec.role} {spec.name!r}{suggestion(spec.name, known[spec.role])}"
    if isinstance(spec, Effect) and (title := spec.open or spec.close) and title not in known["window"]:
        yield f"there is no window {title!r}{suggestion(title, known['window'])}"


def _exactly_one(spec: Spec, keys: tuple[str, ...]) -> Iterator[str]:
    given = [key for key in keys if getattr(spec, key) is not None]
    if not given:
        yield f"needs one of {', '.join(keys)}"
    elif len(given) > 1:
        yield f"has both {given[0]!r} and {given[1]!r}; start a new list item with '-' for the second"
