"""Answers the requests that do not drive the computer, each as its role needs and without advancing the script."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from simdesk.core.computer.geometry import Point, Size
from simdesk.core.images.shown import ShownFrame
from simdesk.core.llm.conversation import Call, Message, Reply, Request, Text, request_contains, texts_in
from simdesk.core.llm.tool_schema import description_and_schema
from simdesk.provider.apis.fields import Json, dump_json
from simdesk.provider.dialects.conventions import enum_choices
from simdesk.provider.dialects.declared.calls import CallForm
from simdesk.provider.dialects.declared.coordinates import grid_named
from simdesk.provider.dialects.declared.targets import Targets, targets_in
from simdesk.provider.dialects.declared.template import Template
from simdesk.provider.models.model import PROGRESS_SUMMARY, Prompt
from simdesk.provider.schema_values import forced_tool, reply_schema, valid_value

_ROLE_TEXTS = {
    "connection test": "Hello.",
    "reflector": "The last action has had its effect, and the work is going according to plan.",
}
_WANTED_WORD = re.compile(
    r"""(?i)\b(?:reply|respond|answer|say)\b(?: (?:with|the|single|one|word|exactly|only|just))*:? ["'`]?(\w+)"""
)
_NOT_FOUND = "I cannot find that in the picture."
_COMPLETION = re.compile(r"complet|done|finish|achiev|accomplish|solved|satisf|goal|stop")
_TROUBLE = re.compile(
    r"stuck|err|fail|loop|impossible|captcha|need|block|unsafe|danger|risk|repeat|replan|retry|wrong|harm"
)
_NEGATIVE_WORD = re.compile(
    r"(?i)(no|not_.*|false|continue|incomplete|unfinished|ongoing|in_progress|pending|retry|unsafe|deny|reject.*"
    r"|block.*|fail.*|err.*|bad|stuck)"
)
_FINISHING_WORD = re.compile(r"(?i)(task_)?(done|complete.?|finish.*|stop)")


class SideContext(Protocol):
    """What the answers need from the simulation."""

    def user_messages(self) -> Sequence[str]:
        """Returns everything that the user has said so far."""

    def scene_of(self, request: Request) -> ShownFrame | None:
        """Returns the frame that the request shows, in its newest picture or else in a listing."""

    def looks_finished(self, request: Request) -> bool:
        """Whether a model would take the task to be done, going by the request."""


def side_reply(prompt: Prompt, context: SideContext, make_safe: Callable[[str], str]) -> Reply:
    """`make_safe` neutralises text that may come from an untrusted file."""
    request = prompt.request
    # A faithful summary, like a plan, repeats only those of the user's messages that the request still holds.
    lines = [f"The user said: {message}" for message in context.user_messages() if request_contains(request, message)]
    text = make_safe(_ROLE_TEXTS.get(prompt.role) or "\n".join([*lines, PROGRESS_SUMMARY]))
    tool = forced_tool(request)
    schema = description_and_schema(tool)[1] if tool else reply_schema(request)
    if prompt.role == "connection test" and (word := _WANTED_WORD.search(" ".join(texts_in(request.messages)))):
        text = make_safe(word[1])
    if prompt.role in ("summariser", "connection test") and not (tool or schema):
        return Reply((Text(text),))
    answerer = _Answerer(prompt, context, text)
    answer = answerer.point_answer(schema) if prompt.role == "grounder" else answerer.answer(schema)
    if tool:
        return Reply((Call(f"call_{prompt.number:04d}_0", tool.name, answer),), "call")
    return Reply((Text(answer),))


class _Answerer:
    def __init__(self, prompt: Prompt, context: SideContext, text: str) -> None:
        self._prompt, self._context, self._text = prompt, context, text
        request = prompt.request
        self._question = "\n".join(
            texts_in([Message("system", request.system), *request.messages[:1], *request.messages[1:][-1:]])
        )

    def answer(self, schema: Json) -> str:
        # Few harnesses make side calls, so the others need not import this.
        from simdesk.provider.inference import answers

        if schema := schema or answers.example_schema(self._question):
            return dump_json(valid_value(schema, schema, self._text, self._choose))
        if choices := answers.word_choices(self._question):
            return self._best_choice(choices, self._question)
        return self._text

    def _is_yes(self, subject: str) -> bool:
        """Answers a question about `subject` as a model would that sees a run going well."""
        if _COMPLETION.search(subject.lower()) or (
            self._prompt.role == "judge" and not _TROUBLE.search(subject.lower())
        ):
            return self._context.looks_finished(self._prompt.request)
        return not _TROUBLE.search(subject.lower())

    def _best_choice(self, choices: Sequence[str], subject: str) -> str:
        is_about_the_end = any(map(_FINISHING_WORD.fullmatch, choices)) or self._prompt.role == "judge"
        questions = " ".join(re.findall(r"[^.\n]*\?", subject))
        is_yes = self._is_yes("done" if is_about_the_end else questions if "yes" in str(choices).lower() else "")
        fitting = (choice for choice in choices if bool(_NEGATIVE_WORD.fullmatch(choice)) != is_yes)
        return next((choice for choice in fitting if is_yes or not _FINISHING_WORD.fullmatch(choice)), choices[-1])

    def _choose(self, name: str, schema: Json) -> Any:
        if str(schema.get("type")).lower() == "boolean":
            return self._is_yes(name)
        choices = enum_choices(schema) if "enum" in schema else []
        return self._best_choice(choices, name) if choices else None

    def point_answer(self, schema: Json) -> str:
        """Returns where the grounder's own picture shows what it is asked for."""
        from simdesk.provider.inference import answers
        from simdesk.provider.inference.conventions import Conventions
        from simdesk.provider.inference.schema_calls import SchemaReader

        request = self._prompt.request
        scene = self._context.scene_of(request)
        query = targets_in(scene, Size(1000, 1000), []).find_description_in(self._question) if scene else None
        if not (scene and query):
            return self.answer(schema) if schema else _NOT_FOUND
        described = " ".join(re.findall(r"'description': '([^']*)", str(schema)))
        conventions = Conventions(f"{self._question.replace(query, '')}\n{described}", request.model)
        grid = grid_named(conventions.space.name, conventions.prompt)
        targets = targets_in(scene, grid.size or self._prompt.space or scene.view.size, [])
        template = SchemaReader(schema, conventions).point_template() if schema else answers.point_template(conventions)
        if not template or not (element := targets.find(query, "target") or targets.find(query, "label")):
            return self.answer(schema) if schema else _NOT_FOUND
        return _write_point(CallForm("click", Template(template), "", grid, True), element.center, targets)


def _write_point(form: CallForm, point: Point, targets: Targets) -> str:
    steps = form.verb.grid.steps_per_unit
    arguments = {axis: value / steps if steps > 1 else value for axis, value in point._asdict().items()}
    return form.template.write(form.slot_values(arguments, targets) | {"thought": "It is there."})
