"""Converts between plain calls and the text, or the tool calls, of a reply in a declared format."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_fields
from functools import cached_property, lru_cache

from msgspec.structs import replace

from simdesk.core.computer.actions import Action, Finish, Unknown
from simdesk.core.llm.conversation import Block, Call, Reply, Text, Tool
from simdesk.core.llm.exchange import Asked, Target
from simdesk.core.llm.reply_format import ReplyFormat, each_template
from simdesk.core.llm.tool_schema import schema_error
from simdesk.provider.apis.fields import Json, dump_json, load_object
from simdesk.provider.dialects.code_decode import decode_program
from simdesk.provider.dialects.declared.calls import FAIL, FIXED_KEYS, TOOLSET, CallForm
from simdesk.provider.dialects.declared.reader import FoundCall, ReplyReader
from simdesk.provider.dialects.declared.targets import Targets
from simdesk.provider.dialects.declared.template import Template
from simdesk.provider.dialects.dialect import Dialect, UnsupportedAction
from simdesk.provider.dialects.json_tools import JsonToolDialect
from simdesk.provider.dialects.verbs import FINISH_VERBS, NO_SUCH_ACTION, CoordinateGrid, Verb

NAME = "declared"
_PLAIN_CALL = dump_json({"toolset_name": TOOLSET})
_NO_GUI_ACTION = "program"
"""The tool of a plain call that stands for code, or for an element that is not known. It cannot be written again."""
_DEFAULT_THOUGHT = "This is the next step."


def is_plain_call(block: Block) -> bool:
    return isinstance(block, Call) and block.extra == _PLAIN_CALL


def build_forms(declaration: ReplyFormat, grid: CoordinateGrid) -> list[CallForm]:
    around = "".join(Template(declaration.reply).literals) + (declaration.separator or "")
    forms: list[CallForm] = []
    counts: Counter[str] = Counter()
    for table in (declaration.actions, declaration.replies):
        for action, text in each_template(table):
            counts[action] += 1
            tool = action if counts[action] == 1 else f"{action}_{counts[action]}"
            is_whole_reply = table is declaration.replies
            forms.append(CallForm(action, Template(text, "" if is_whole_reply else around), tool, grid, is_whole_reply))
    return sorted(forms, key=lambda form: form.action == FAIL)


@dataclass(frozen=True)
class DeclaredDialect(JsonToolDialect):
    """`encode` returns plain calls, which `write` puts into the format. `decode` reads both."""

    declaration: ReplyFormat = field(default_factory=ReplyFormat)
    forms: Sequence[CallForm] = ()
    targets: Targets | None = None
    """What the model of one request can aim at. Only a format with boxes or names needs this."""
    request_tools: tuple[Tool, ...] = ()
    """The tools whose schemas a written call must satisfy, unless a fault has spoilt it."""

    @cached_property
    def _envelope(self) -> Template:
        return Template(self.declaration.reply)

    @cached_property
    def _reader(self) -> ReplyReader:
        return ReplyReader(self._envelope, self.forms, self.declaration.separator)

    @cached_property
    def _found_calls(self) -> Callable[[str], list[FoundCall]]:
        """Has a cache, since the latest replies are read several times for each request."""
        return lru_cache(maxsize=1024)(self._reader.calls)

    @cached_property
    def needs_targets(self) -> bool:
        slots = (slot for form in self.forms for slot in form.template.slots)
        return bool(self.name_kinds) or any(
            slot.name.endswith("left") or (slot.name.endswith("y") and slot.options) for slot in slots
        )

    @property
    def is_program(self) -> bool:
        return any(form.template.text.startswith("pyautogui.") for form in self.forms)

    @property
    def has_raw_text(self) -> bool:
        return any("raw" in slot.options for form in self.forms for slot in form.template.slots)

    @property
    def name_kinds(self) -> set[str]:
        return {kind for form in self.forms for kind in form.name_kinds}

    @property
    def verb_words(self) -> set[str]:
        """The words by which the templates name their actions."""
        return {word for form in self.forms if (word := self._verb_word(form))}

    def _verb_word(self, form: CallForm) -> str:
        others = [other for other in self.forms if other.action != form.action]
        words = form.template.words
        return min(words, key=lambda word: sum(word in other.template.words for other in others), default="")

    # Reading.

    def decode(self, reply: Reply) -> tuple[Asked, ...]:
        if any(map(is_plain_call, reply.blocks)):
            return super().decode(reply)
        asked = []
        for call_id, source in self._sources(reply):
            actions = [self._actions_of(found) for found in self._found_calls(source)]
            if not actions and self._lacks_call(reply, source, call_id):
                actions = [(Unknown("the reply holds no call in the format"),)]
            if call_id and actions:
                asked.append(Asked(call_id, tuple(action for group in actions for action in group)))
            else:
                asked += [Asked(f"{self.call_prefix}_{index}", group) for index, group in enumerate(actions)]
        return tuple(asked)

    def _sources(self, reply: Reply) -> Iterator[tuple[str, str]]:
        """Yields each text to read, with the id of its tool call if it has one."""
        if self.declaration.carrier == "text":
            yield "", "\n".join(block.text for block in reply.blocks if isinstance(block, Text))
            return
        literal_text = " ".join([self.declaration.reply, *(form.template.text for form in self.forms)])
        for block in reply.blocks:
            if isinstance(block, Call) and (dump_json({"": block.name})[4:-1] in literal_text):
                yield block.id, f'{{"name": "{block.name}", "arguments": {block.arguments or "{}"}}}'

    def _lacks_call(self, reply: Reply, source: str, call_id: str) -> bool:
        """Whether a text without a call is a mistake. It is none where plain text is the way to finish."""
        has_finish = any(form.verb.name in FINISH_VERBS for form in self.forms)
        return bool(call_id) or (self.name == NAME and has_finish and reply.stop == "end" and bool(source.strip()))

    def _actions_of(self, found: FoundCall) -> tuple[Action, ...]:
        if not found.is_closed:
            return (Unknown("the call is not closed"),)
        if not (found.form and found.reading):
            if self.is_program and (actions := decode_program(found.source, "opengcua")) and self._is_readable(actions):
                return actions
            return (Unknown("the call is none that the format has"),)
        arguments, _ = found.form.arguments(found.reading.values, self.targets)
        if found.reading.unexpected:
            return (Unknown(f"{found.form.action} takes no {found.reading.unexpected[0]}"),)
        if not found.form.is_complete(arguments):
            return (Unknown(f"{found.form.action} has a missing or unusable argument"),)
        return self._decode_cached(Call("", found.form.verb.tool, dump_json(arguments), _PLAIN_CALL))

    @staticmethod
    def _is_readable(actions: Sequence[Action]) -> bool:
        return not any(NO_SUCH_ACTION in getattr(action, "code", "") for action in actions)

    def named_targets(self, reply: Reply) -> tuple[Target, ...]:
        """Returns the elements that a written reply names."""
        found = (call for _, source in self._sources(reply) for call in self._found_calls(source))
        named = (
            call.form.arguments(call.reading.values, self.targets)[1] for call in found if call.form and call.reading
        )
        return tuple(target for group in named for target in group)

    def parse(self, reply: Reply) -> Reply:
        """Returns a written reply as prose and plain calls. A call that cannot be read becomes an unknown action."""
        sources = dict(self._sources(reply))
        found = [call for source in sources.values() for call in self._found_calls(source)]
        if not found or any(map(is_plain_call, reply.blocks)):
            return reply
        if self.declaration.carrier == "text":
            blocks: list[Block] = [block for block in reply.blocks if not isinstance(block, Text)]
            blocks.append(Text(self._reader.prose(sources[""])))
        else:
            blocks = [block for block in reply.blocks if not (isinstance(block, Call) and block.id in sources)]
        calls = [call for each in found for call in self._plain_calls(each)]
        call_id = next(iter(sources)) or self.call_prefix
        numbered = [replace(call, id=f"{call_id}_{index}" if index else call_id) for index, call in enumerate(calls)]
        return replace(reply, blocks=(*blocks, *numbered), stop="call" if reply.stop == "end" else reply.stop)

    def _plain_calls(self, found: FoundCall) -> Sequence[Call]:
        if found.form and found.reading:
            arguments, targets = found.form.arguments(found.reading.values, self.targets)
            tool = found.form.verb.tool if all(target.bounds for target in targets) else _NO_GUI_ACTION
            return [Call("", tool, dump_json(arguments), _PLAIN_CALL)]
        if Unknown in map(type, actions := self._actions_of(found)):
            return [Call("", NO_SUCH_ACTION, "{}", _PLAIN_CALL)]
        try:
            return super().encode(actions, 0)
        except UnsupportedAction:
            return [Call("", _NO_GUI_ACTION, "{}", _PLAIN_CALL)]

    # Writing.

    def encode(self, actions: Sequence[Action], turn: int) -> tuple[Call, ...]:
        """Returns plain calls, or raises `UnsupportedAction` unless they would be read back as they were meant."""
        gives_up = any(isinstance(action, Finish) and not action.success for action in actions)
        failing_tools = {form.verb.tool for form in self.forms if form.action == FAIL}
        verbs = sorted(self.verbs, key=lambda verb: (verb.tool in failing_tools) != gives_up)
        calls = JsonToolDialect.encode(replace_fields(self, verbs=verbs), actions, turn)
        written = self.write(Reply(calls, "call"))
        if _without_free_text(self.decode(written)) != _without_free_text(super().decode(Reply(calls))):
            raise UnsupportedAction("the format has no way to escape its own marks in that")
        for block in written.blocks:
            if isinstance(block, Call) and (error := schema_error(block, self.request_tools)):
                raise UnsupportedAction(f"the call would break the schema of {block.name} ({error})")
        return calls

    def _validate(self, verb: Verb, verb_arguments: Json) -> None:
        form = next((form for form in self.forms if form.verb.tool == verb.tool), None)
        if form and not form.agrees_with(verb_arguments):
            is_key = form.action in FIXED_KEYS
            raise UnsupportedAction("it has calls only for certain keys" if is_key else f"it has only {form.action}")

    def write(self, reply: Reply) -> Reply:
        """Returns the reply with its prose and plain calls in the format. Raises `UnsupportedAction` if it cannot."""
        if not (calls := [block for block in reply.blocks if isinstance(block, Call) and is_plain_call(block)]):
            return reply
        thought = "\n".join(block.text for block in reply.blocks if isinstance(block, Text) and block.text)
        forms, sources = zip(*(self._write_call(call, thought or _DEFAULT_THOUGHT) for call in calls), strict=True)
        separator, has_whole_reply = self.declaration.separator, any(form.is_whole_reply for form in forms)
        if len(calls) > 1 and (separator is None or has_whole_reply):
            raise UnsupportedAction("that takes several calls, and the format has one in a reply")
        if len(calls) > self.declaration.max_calls > 0:
            raise UnsupportedAction(
                f"that takes more than the {self.declaration.max_calls} calls that a reply may hold"
            )
        is_tool = self.declaration.carrier == "tool"
        if not has_whole_reply and not (is_tool and self.declaration.reply == "{calls}"):
            values = {"thought": thought or _DEFAULT_THOUGHT, "calls": (separator or "").join(sources)}
            # A thought on a line of its own is optional.
            is_optional = not thought and self.declaration.reply.startswith("{thought}\n")
            sources = (self._envelope.write(values).removeprefix(f"{_DEFAULT_THOUGHT}\n" if is_optional else ""),)
        kept = [block for block in reply.blocks if block not in calls and (is_tool or not _is_prose(block))]
        if is_tool:
            return replace(reply, blocks=(*kept, *map(_tool_call, calls, sources)))
        return replace(reply, blocks=(*kept, Text(sources[0])), stop="end" if reply.stop == "call" else reply.stop)

    def _write_call(self, call: Call, thought: str) -> tuple[CallForm, str]:
        arguments = load_object(call.arguments)
        form = next((form for form in self.forms if form.verb.tool == call.name), None)
        if form:
            if not form.agrees_with(arguments):
                raise UnsupportedAction(f"the format has no way to write that {form.action}")
            return form, form.template.write(form.slot_values(arguments, self.targets) | {"thought": thought})
        if call.name != NO_SUCH_ACTION:
            raise UnsupportedAction("the format has no such call")
        # An action that does not exist is written like one that takes the same arguments.
        form = max(
            self.forms, key=lambda form: (form.verb.parameters.keys() == arguments.keys(), not form.is_whole_reply)
        )
        source = form.template.write(form.slot_values(arguments, self.targets) | {"thought": thought})
        return form, re.sub(rf"\b{self._verb_word(form)}\b", NO_SUCH_ACTION, source)


def _is_prose(block: Block) -> bool:
    return isinstance(block, Text) and bool(block.text)


def _tool_call(plain: Call, source: str) -> Call:
    written: Json = load_object(source)
    if not isinstance(written.get("name"), str) or not isinstance(written.get("arguments"), dict):
        raise UnsupportedAction('a tool call must be written as a JSON object with "name" and "arguments"')
    return Call(plain.id, written["name"], dump_json(written["arguments"]))


def _without_free_text(asked: Sequence[Asked]) -> list[Action]:
    actions = (action for call in asked for action in call.actions)
    return [replace(action, answer="") if isinstance(action, Finish) else action for action in actions]


def declared_dialect(
    declaration: ReplyFormat, grid: CoordinateGrid, name: str = NAME, call_prefix: str = "call"
) -> DeclaredDialect:
    forms = build_forms(declaration, grid)
    verbs = [form.verb for form in forms]
    return DeclaredDialect(name, verbs, call_prefix, grid=grid.size, declaration=declaration, forms=forms)


def with_targets(dialect: DeclaredDialect, targets: Targets) -> DeclaredDialect:
    return replace_fields(dialect, targets=targets)


def written(reply: Reply, dialect: Dialect | None) -> Reply:
    """Returns the reply as the harness gets it. Raises `UnsupportedAction` if its format cannot hold it."""
    return dialect.write(reply) if isinstance(dialect, DeclaredDialect) else reply


def parsed(reply: Reply, dialect: Dialect | None) -> Reply:
    """Returns the reply with plain calls in place of any that are written in a declared format."""
    return dialect.parse(reply) if isinstance(dialect, DeclaredDialect) else reply
