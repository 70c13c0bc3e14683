"""Assembles the calls that a prompt never shows whole, from a table of actions and the words on how to write one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from simdesk.provider.inference.snippets import Snippet
from simdesk.provider.inference.styles import VERB_PLACEHOLDER

_ROW = re.compile(r"(?m)^[ \t]*(?:[-*|] +)?`?([A-Za-z_][\w-]*)`?(?: {2,}| +\| +|: +| +[-–—] +)(\S.*)$")
_ARGUMENTS = re.compile(r"[-<\[(]|[A-Z]+\b(?! [a-z])|\w+=")
_RECORD = re.compile(rf"(?:{VERB_PLACEHOLDER.pattern})(?P<fields>(?P<mark> ?[|;,~^:\t] ?)<?\w+>?(?:(?P=mark)<?\w+>?)+)")
_NAMES_ARE_KEYS = re.compile(r"(?i)\b(one|single) (of the \w*\s?)?(key|member|propert)|\bkey (is|names) the")
_VALUE_FOR_TYPE = (
    (r"(array|list)\b", '["ctrl", "a"]'),
    (r"(string|text)\b", '"<text>"'),
    (r"(integer|int|number|float)\b", "<integer>"),
)


class _Entry(NamedTuple):
    name: str
    cells: list[str]
    start: int

    def snippet(self, text: str, family: str, penalty: float = 0) -> Snippet:
        return Snippet(text, self.start, self.start, self.cells[-1:], family, penalty)


def assembled_snippets(prompt: str) -> list[Snippet]:
    rows = [_Entry(row[1], _cells(row[2]), row.start()) for row in _ROW.finditer(prompt)]
    return [
        *_aligned_usage_lines(rows),
        *_keyed_objects(rows, prompt),
        *_records(rows, prompt),
        *_table_rows(prompt),
        *_sections(prompt),
    ]


def _cells(text: str) -> list[str]:
    return [cell for cell in re.split(r" +\|(?: +|$)" if text.endswith("|") else r" {2,}", text) if cell]


def _aligned_usage_lines(rows: list[_Entry]) -> Iterator[Snippet]:
    """Joins a name to the arguments in the next column, as in a program's help."""
    for row in rows:
        if len(row.cells) == 2 and _ARGUMENTS.match(arguments := row.cells[0].strip("`")):
            yield row.snippet(f"{row.name} {arguments}", "columns")


def _keyed_objects(rows: list[_Entry], prompt: str) -> Iterator[Snippet]:
    """Yields objects whose only key names the action, if the next column gives its value."""
    for row in rows if _NAMES_ARE_KEYS.search(prompt) else ():
        shown = row.cells[0].strip("`") if len(row.cells) > 1 else ""
        typed = (value for pattern, value in _VALUE_FOR_TYPE if re.match(pattern, shown))
        if value := shown if re.fullmatch(r"[\[{\"].*|true|null", shown) else next(typed, ""):
            yield row.snippet(f'{{"{row.name}": {value}}}', "keyed")


def _records(rows: list[_Entry], prompt: str) -> Iterator[Snippet]:
    """Fills in a layout such as `OPCODE|X|Y|DATA`, with the fields that each action's description mentions."""
    if not (layout := _RECORD.search(prompt)):
        return
    fields = re.findall(r"\w+", layout["fields"])
    blanks = ["-", ""] if re.search(r"(?i)hyphen|dash", prompt) else ["", "0"]
    for row in rows:
        used = [field for field in fields if re.search(rf"\b{field}\b", " ".join(row.cells))]
        for rank, blank in enumerate(blanks):
            values = [f"<{field.lower()}>" if field in used else blank for field in fields]
            yield row.snippet(layout["mark"].join([row.name, *values]), "record", rank / 2)


def _table_rows(prompt: str) -> Iterator[Snippet]:
    """Fills in a table's example row for each listed action, in the columns that its description mentions."""
    if not (table := re.search(r"(?m)^\|(.*)\|\n\|[-:| ]+\n\|(.*)\|\n(?!\|)", prompt)):
        return
    columns, examples = ([cell.strip() for cell in row.split("|")] for row in table.groups())
    for entry in re.finditer(r"(?m)^(?:\d+\.|[-*]) ([A-Z]\w+):(.*)", prompt):
        cells = [entry[1]]
        for column, example in zip(columns[1:], examples[1:], strict=False):
            is_used = re.search(rf"(?<!Leave )\b{re.escape(column)}\b", entry[2])
            shown = re.search(rf'{re.escape(column)} is "([^"]+)"', entry[2])
            cells.append(shown[1] if shown else (example or f"<{column}>") if is_used or " " in column else "")
        yield Snippet(f"| {' | '.join(cells)} |", entry.start(), entry.start(), [entry[2]], "row")


def _sections(prompt: str) -> Iterator[Snippet]:
    """Joins a heading that names an endpoint to the body that its section shows."""
    for section in re.finditer(r"(?m)^(?:#+ )?((?:GET|POST|PUT|PATCH|DELETE) /\S*)\n((?:.+\n)+)", prompt):
        body = re.search(r"\{\".*\}", section[2])
        text = f"{section[1]}\n{body[0]}" if body else section[1]
        yield Snippet(text, section.start(), section.start(), [section[2]], "section", -0.3)
