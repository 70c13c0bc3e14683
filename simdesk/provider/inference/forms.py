"""Reads a form that a prompt wants filled in: a field on each line, of which one names the action."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from simdesk.provider.inference.lexicon import action_by_name, role_by_name
from simdesk.provider.inference.parameters import Assignment, Parameter, filler
from simdesk.provider.inference.signatures import choices_in

_FIELD = re.compile(
    r"^[ \t]*(?:[-*] )?(?P<label>(?P<name>[@#%]?[A-Za-z][\w-]*(?: [\w-]+)?)(?: ?\.{2,} *| *[:=] *| {2,}))"
    r"(?P<about>\S.*)\n?",
    re.MULTILINE,
)
_CHOICES = re.compile(r"[A-Za-z][\w-]*(?:(?:, ?(?:or )?| ?[|/] ?| or )[A-Za-z][\w-]*){3,}")


class Form(NamedTuple):
    start: int
    end: int
    actions: list[str]
    """The values of the field that names the action."""
    labels: dict[Parameter | None, str]
    """The start of each field's line, in order. None stands for the field that names the action."""

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for parameter in self.labels if parameter]

    def templates(self, action: str, values: Assignment) -> Iterator[str]:
        """Yields the form without the fields that the action does not use, and with those left empty."""
        for blank in (None, "", "-"):
            lines = []
            for parameter, label in self.labels.items():
                if parameter and parameter not in values and parameter.role != "thought":
                    lines += [] if blank is None else [label + blank]
                else:
                    lines.append(label + ((values.get(parameter) or filler(parameter)).text if parameter else action))
            yield "\n".join(lines)


def forms_in(prompt: str) -> Iterator[Form]:
    runs: list[list[re.Match[str]]] = []
    for field in _FIELD.finditer(prompt):
        if runs and runs[-1][-1].end() == field.start():
            runs[-1].append(field)
        else:
            runs.append([field])
    for fields in (run for run in runs if len(run) > 2):
        listing = (
            (field, re.findall(r"(?!or\b)\b[\w-]+", found[0]))
            for field in fields
            if (found := _CHOICES.search(field["about"]))
        )
        # A field with four directions has no choice of action.
        selector, actions = next(
            ((field, names) for field, names in listing if len(names) > 4 or any(map(action_by_name, names))),
            (None, []),
        )
        if selector:
            labels = {None if field is selector else _parameter(field): field["label"] for field in fields}
            yield Form(fields[0].start("label"), fields[-1].end("about"), actions, labels)


def _parameter(field: re.Match[str]) -> Parameter:
    name, about = field["name"], field["about"]
    is_thought = not role_by_name(name) and re.match(r"\W*(what|why|one|a short)\b", about)
    return Parameter("thought" if is_thought else name, choices=choices_in(about), description=about, is_optional=True)
