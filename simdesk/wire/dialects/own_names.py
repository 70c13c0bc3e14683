"""The user's table from the names in a harness's own tools to the usual ones."""

from simdesk.core.case import ToolNames
from simdesk.core.errors import InputError, suggestion
from simdesk.wire.dialects.reading import PARAMETERS
from simdesk.wire.dialects.verbs import MEANINGS, Verb

SETTING = "[tool.simdesk.tools]"
SELECTORS = ("action", "type", "action_type", "command")
"""The parameters that say which action a call asks for."""


def verify(names: ToolNames) -> ToolNames:
    tables = [("actions", names.actions, [*MEANINGS]), ("parameters", names.parameters, [*SELECTORS, *PARAMETERS])]
    for title, table, known in tables:
        for own, usual in table.items():
            if usual not in known:
                raise InputError(f"{title}.{own}: simdesk knows no {usual!r}{suggestion(usual, known)}", SETTING)
    return names


def in_usual_names(verb: Verb, names: ToolNames) -> Verb:
    """Takes a verb as its tool spells it."""
    usual = {
        own: names.parameters.get(f"{verb.own_word}.{own}") or names.parameters.get(own, own) for own in verb.parameters
    }
    # A parameter that was given a name takes it from one that merely has it.
    own_names = {name: own for own, name in sorted(usual.items(), key=lambda pair: pair[0] != pair[1])}
    return verb._replace(
        word=names.actions.get(verb.own_word, verb.word),
        parameters={name: verb.parameters[own] for name, own in own_names.items()},
        required=tuple(usual[own] for own in verb.required),
        own_names=own_names,
    )
