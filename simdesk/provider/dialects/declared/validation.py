"""Finds every mistake in a declared format, so that the user can correct them all at once."""

import re
from collections.abc import Iterator

from simdesk.core.computer.actions import Click, Move, Press, Scroll, Type
from simdesk.core.errors import InputError, suggestion
from simdesk.core.llm.reply_format import ReplyFormat, each_template
from simdesk.provider.dialects import decode
from simdesk.provider.dialects.declared.calls import ACTION_NAMES, CallForm
from simdesk.provider.dialects.declared.coordinates import SPACE_NAMES, is_space_name
from simdesk.provider.dialects.declared.slots import OPTIONS, SLOT, SLOT_NAMES
from simdesk.provider.dialects.declared.template import Template
from simdesk.provider.dialects.verbs import ACTION_TEMPLATES, CoordinateGrid

FORMAT_SETTING = "[tool.simdesk.format]"
MAX_TEMPLATE_LENGTH, MAX_TEMPLATES, MAX_SLOTS = 5000, 200, 40


def validate_format(declaration: ReplyFormat, source: str = FORMAT_SETTING) -> ReplyFormat:
    if mistakes := [*dict.fromkeys(_mistakes(declaration))]:
        raise InputError("; ".join(mistakes), source)
    return declaration


def _mistakes(declaration: ReplyFormat) -> Iterator[str]:
    templates = [
        (table, action, text)
        for table in ("actions", "replies")
        for action, text in each_template(getattr(declaration, table))
    ]
    texts = [declaration.reply, *(text for _, _, text in templates)]
    if len(texts) > MAX_TEMPLATES or any(
        len(text) > MAX_TEMPLATE_LENGTH or len(SLOT.findall(text)) > MAX_SLOTS for text in texts
    ):
        yield f"the limit is {MAX_TEMPLATES} templates, each of {MAX_TEMPLATE_LENGTH} characters and {MAX_SLOTS} slots"
        return
    if declaration.coordinates and not is_space_name(declaration.coordinates):
        known = f"{', '.join(SPACE_NAMES)}, or a grid such as 100x100"
        yield f"coordinates: unknown space {declaration.coordinates!r}; the spaces are {known}"
    if declaration.function and (templates or ":" not in declaration.function):
        yield "function: give MODULE:FUNCTION, and no templates beside it"
    if declaration.reply.count("{calls}") != 1:
        yield "reply: must hold {calls} once"
    yield from (f"reply: {mistake}" for mistake in _slot_mistakes(declaration.reply))
    for table, action, text in templates:
        if action not in ACTION_NAMES:
            yield f"{table}.{action}: unknown action{suggestion(action, ACTION_NAMES)}"
        mistakes = [*_slot_mistakes(text)]
        if not mistakes and action in ACTION_NAMES:
            mistakes += _missing_slots(CallForm(action, Template(text), "", CoordinateGrid(), False))
        yield from (f"{table}.{action}: {mistake}" for mistake in mistakes)


def _slot_mistakes(text: str) -> Iterator[str]:
    if not text.strip() or re.search("[\0\ue000\ue001]", text):
        yield "the template is empty, or has a null or private-use character"
    for name, options in SLOT.findall(text):
        if name not in SLOT_NAMES:
            yield f"unknown slot {{{name}}}{suggestion(name, sorted(SLOT_NAMES))}"
        for option in options.split(":")[1:]:
            if option not in OPTIONS and "|" not in option:
                yield f"unknown option {option!r} of {{{name}}}{suggestion(option, OPTIONS)}"


def _missing_slots(form: CallForm) -> Iterator[str]:
    names = form.verb.parameters.keys()
    for first, second in (
        pair for pair in decode.POINT_NAMES + decode.START_NAMES + decode.END_NAMES if len(pair) == 2
    ):
        if (first in names) != (second in names):
            yield f"{{{first}}} and {{{second}}} go together"
    match ACTION_TEMPLATES[form.verb.name]:
        case Type() if "text" not in names:
            yield "needs {text}"
        case Press() if names.isdisjoint(decode.KEYS):
            yield "needs {keys} or {key}"
        case Move() | Click() if not names:
            yield "needs a target, such as {x} and {y}"
        case Scroll() if names.isdisjoint(decode.DIRECTION):
            amounts = [slot for slot in form.template.slots if slot.name in decode.AMOUNT]
            if names.isdisjoint(decode.DOWNWARDS + decode.RIGHTWARDS) or any(
                "Positive" not in str(slot.schema) for slot in amounts
            ):
                yield "needs {direction}, or {amount:up} or {amount:down} for the way a positive number scrolls"
