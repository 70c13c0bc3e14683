"""Finds the calls in the text of a reply, inside a format's envelope."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simdesk.core.llm.reply_text import without_reasoning
from simdesk.provider.dialects.declared.calls import CallForm
from simdesk.provider.dialects.declared.syntaxes import skip_space
from simdesk.provider.dialects.declared.template import Reading, Template, flexible

_MAX_CALLS = 1000
_JSON_MEMBER = re.compile(r'"[^"\n]+"\s*:\s*[\["]?\s*$')
"""Matches the last member's name in the start of a JSON envelope. The members before it may come in any order."""


class FoundCall(NamedTuple):
    """A call that a template has read, or else text in the place of a call."""

    source: str
    form: CallForm | None = None
    reading: Reading | None = None
    is_closed: bool = True


class ReplyReader:
    def __init__(self, envelope: Template, forms: Sequence[CallForm], separator: str | None) -> None:
        self._envelope = envelope
        self._forms = [form for form in forms if not form.is_whole_reply]
        self._whole_replies = [form for form in forms if form.is_whole_reply]
        index = [slot.name for slot in envelope.slots].index("calls")
        self._calls_slot = envelope.slots[index]
        before, after = envelope.literals[index].strip(), envelope.literals[index + 1].strip()
        self._after = after
        member = _JSON_MEMBER.search(before)
        self._opening = flexible(member[0] if member else before.rpartition("\n")[2])
        self._opening = re.sub("^```\\w*$", "```(?:[a-z]+(?=\\\\s))?", self._opening)
        self._closing = "" if member else flexible(after.partition("\n")[0])
        self._separator = flexible((separator or "").strip())
        tags = {re.escape(form.template.words[0]) for form in self._forms if form.template.syntax == "element"}
        self._tag = re.compile(rf"<(?:{'|'.join(sorted(tags))})[\s>=]", re.IGNORECASE) if tags else None
        """Matches the start of a call that is an element, which needs no line of its own."""
        self._followers = "|".join(filter(None, (self._closing, self._separator)))

    def calls(self, text: str) -> list[FoundCall]:
        text = without_reasoning(text)
        found = [*self._enclosed_calls(text)] if self._opening else self._loose_calls(text, self._forms)
        if any(call.form for call in found):
            return found
        return self._loose_calls(text, self._whole_replies, known_only=True) or found

    def prose(self, text: str) -> str:
        """Returns what the model says beside its calls and the envelope."""
        calls = self.calls(text)
        thoughts = [str(call.reading.values.get("thought", "")) for call in calls if call.reading]
        for call in calls:
            text = text.replace(call.source, "", 1)
        for literal in filter(None, (part.strip() for part in self._envelope.literals)) if calls else ():
            text = re.sub(flexible(literal), "", text)
        return " ".join(filter(None, [text.strip(), *thoughts[:1]]))

    def _enclosed_calls(self, text: str) -> Iterator[FoundCall]:
        opening_pattern, position = re.compile(self._opening, re.IGNORECASE), 0
        for _ in range(_MAX_CALLS):
            if not (opening := opening_pattern.search(text, position)):
                return
            if self._calls_slot.quote:
                calls, position = self._calls_in_string(text, opening.end())
            else:
                calls, position = self._calls_up_to_closing(text, opening.end())
            yield from calls

    def _calls_in_string(self, text: str, start: int) -> tuple[list[FoundCall], int]:
        slot = self._calls_slot._replace(options=("json",))
        if not (string := re.compile(f"({slot.pattern}){slot.quote}", re.DOTALL).match(text, start)):
            return [FoundCall(text[start:], is_closed=False)], len(text)
        # The envelope may add a statement of its own, such as one that shows the screen.
        program = slot.read(string[1].removesuffix(self._after.partition(slot.quote)[0]), is_unescaped=False)
        calls, end = self._consecutive_calls(program, 0)
        return (calls if calls and end == len(program) else [FoundCall(program)]), string.end()

    def _calls_up_to_closing(self, text: str, start: int) -> tuple[list[FoundCall], int]:
        calls, end = self._consecutive_calls(text, start)
        if not self._closing:
            return calls or [FoundCall(text[start:].strip().partition("\n")[0])], end
        if not (closing := re.compile(self._closing, re.IGNORECASE).search(text, end)):
            return [FoundCall(text[start:], is_closed=False)], len(text)
        is_all_read = calls and closing.start() == end
        return (calls if is_all_read else [FoundCall(text[start : closing.start()].strip())]), closing.end()

    def _consecutive_calls(self, text: str, position: int) -> tuple[list[FoundCall], int]:
        """Returns the calls that follow each other from `position`, and where they and any white space end."""
        calls: list[FoundCall] = []
        position = skip_space(text, position)
        while len(calls) < _MAX_CALLS and (found := self._call_at(text, position, self._forms)):
            calls.append(found)
            position = skip_space(text, position + len(found.source))
            if separator := re.compile(self._separator).match(text, position):
                position = skip_space(text, separator.end())
        return calls, position

    def _loose_calls(self, text: str, forms: Sequence[CallForm], known_only: bool = False) -> list[FoundCall]:
        """Returns the calls that start a line, or follow another call, in a text that has no envelope to mark them."""
        calls: list[FoundCall] = []
        position = 0
        while forms and len(calls) < _MAX_CALLS and (position := skip_space(text, position)) < len(text):
            found = self._call_at(text, position, forms)
            if found and (found.form or not known_only):
                calls.append(found)
                position = skip_space(text, position + len(found.source))
                if separator := re.compile(self._separator).match(text, position):
                    position = separator.end()
            elif self._tag and self._tag.match(text, position) and not (found or known_only):
                calls.append(FoundCall(text[position:], is_closed=False))
                break
            else:
                tag = self._tag.search(text, position + 1) if self._tag else None
                position = min(text.find("\n", position) + 1 or len(text), tag.start() if tag else len(text))
        return calls

    def _call_at(self, text: str, position: int, forms: Sequence[CallForm]) -> FoundCall | None:
        readings = [
            (form, reading) for form in forms if (reading := form.template.read(text, position, self._followers))
        ]
        if readings:
            form, reading = min(readings, key=lambda pair: _misfit(*pair))
            return FoundCall(text[position : reading.end], form, reading)
        end = next(filter(None, (form.template.skip(text, position) for form in forms)), None)
        return FoundCall(text[position:end]) if end else None


def _misfit(form: CallForm, reading: Reading) -> tuple[int, int, int]:
    """Ranks the templates that read one call. Of two that fit equally, the one with more literal text is preferred."""
    texts = (reading.values.get(slot.name) for slot in form.template.slots if slot.is_string and not slot.is_keys)
    mistyped = sum(isinstance(text, list | dict) for text in texts)
    return reading.mismatches, mistyped, -len("".join(form.template.literals))
