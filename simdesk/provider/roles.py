"""Tells side calls from the requests that drive the computer, and finds the role of each side call.

The user's own rules come first. Then the structure of a request (its tools, dialect and tool choice) decides where it
can, and otherwise the wording of its prompt.
"""

import re
from collections.abc import Mapping, Sequence, Set
from itertools import pairwise

from simdesk.core.llm.conversation import Call, Message, Reply, Request, Text, images_in, texts_in
from simdesk.core.llm.exchange import SideRole
from simdesk.provider.apis.api import tool_choice
from simdesk.provider.dialects.dialect import Dialect, instructions_of
from simdesk.provider.schema_values import forced_tool, reply_schema

_MAX_STARTUP_CALLS = 5
"""The most requests without tools that count as side calls before the first request that drives the computer.

A harness that sends more is trying to drive the computer with them.
"""

_WRITE = r"(write|provide|create|produce|generate|give|prepare)\b.{0,60}"
_ASKS_FOR_SUMMARY = re.compile(
    rf"\b(summari[sz]e|recap|condense|compact|{_WRITE}\bsummary)\b.{{0,80}}"
    r"\b(conversation|history|transcript|session|context|so far|happened|progress|steps taken"
    r"|(you|been) (did|done|have done))\b"
    rf"|\b{_WRITE}\b(hand-?(off|over)|continuation summary)"
    r"|\b(do not|don't|without) (call|us)\w* (any )?tools?\W*$|\b(text only|only text)\W*$"
)
# Matches an instruction for later, such as "when you are done, summarise what you did".
_APPLIES_LATER = re.compile(
    r"^\W*(if|when|once)\b|\b(when|once|after|if)\b.{0,30}\b(finish(ed)?|done|completed?)\b|at the end"
)
# Matches an instruction to act as well, such as "then continue" or "before each action".
_ASKS_TO_CONTINUE = re.compile(
    r"\bthen,? (call|use|take|choose|pick|decide|act|continue|proceed|carry on|go on)\b(?!.{0,20}summary)"
    r"|\b(and|before) (call|tak|choos|pick|decid)\w* .{0,20}\b(tool|action|next)\b"
    r"|\b(before|after|with) (each|every) (tool|action|step|turn)"
)
_ROLE_WORDS: dict[SideRole, str] = {
    "reflector": r"\breflect|\bcritic\b|\bcritique|(last|previous) action (succeed|work|ha[sd])",
    "judge": r"\bjudg|\bverif(ier|y whether)|\bevaluat(or|e whether)|\bgrader|\bvalidator"
    r"|(whether|if|has|is) the (task|goal) (is |was |has )?(been )?(\w+ly )?(complete|done|achieved|accomplished)",
    "grounder": r"\bground(er|ing)\b|\blocat(e|or)\b|\b(coordinates?|position|bounding box) of\b|\bpoint to\b",
    "planner": r"\bplanner|\byou plan\b|\bmilestones|\b(make|write|create|draft|produce|give) (a|the) .{0,20}plan\b"
    r"|\bbreak .{0,30}into|\bsub-?(task|goal)s",
    "extractor": r"\bextract|\btranscribe|\bdescribe (the|this|what)",
}
"""The pattern that matches earliest in a prompt gives its role."""
_MAX_GREETING_LENGTH = 80


class ActorPrompt:
    """Recognises the requests of the model that acts, in a harness whose format has no tool to recognise them by."""

    def __init__(self, request: Request, verb_words: Set[str]) -> None:
        """`request` is one of them. `verb_words` are the names of the format's actions."""
        self._opening = request.model, _system_text(request), request.tools, reply_schema(request)
        lines = instructions_of(request).splitlines()
        self._format_lines = {line for line in lines if not verb_words.isdisjoint(re.findall(r"\w+", line))}

    def matches(self, request: Request) -> bool:
        model, system, tools, schema = self._opening
        if (request.model, request.tools, reply_schema(request)) != (model, tools, schema):
            return False
        if tools or schema or (system and system == _system_text(request) and len(system) > _MAX_GREETING_LENGTH):
            return True
        text = "\n".join(texts_in([Message("system", request.system), *request.messages]))
        if self._format_lines and sum(line in text for line in self._format_lines) * 2 >= len(self._format_lines):
            return True
        # A harness that has lost its instructions still continues the same conversation.
        has_history = any(message.role == "assistant" for message in request.messages)
        is_same_model = system == _system_text(request) and (has_history or not self._format_lines)
        return is_same_model and (has_history or not _role_by_words(request))


def _system_text(request: Request) -> str:
    return "\n".join(
        texts_in([Message("system", request.system), *(each for each in request.messages[:2] if each.role == "system")])
    )


def names_verbs(request: Request, verb_words: Set[str]) -> bool:
    """Whether the request has most of the names of a format's actions."""
    described = f"{instructions_of(request)} {request.tools} {reply_schema(request)}"
    return len(verb_words & set(re.findall(r"\w+", described))) * 2 > len(verb_words)


def could_be_actor(request: Request, verb_words: Set[str]) -> bool:
    """Whether a request may be the first that wants a reply in a format that the user has declared."""
    return names_verbs(request, verb_words) or (bool(images_in(request.messages)) and not _role_by_words(request))


def _role_by_words(request: Request) -> SideRole | None:
    text = instructions_of(request).lower()[:2000]
    matches = [(found.start(), role) for role, pattern in _ROLE_WORDS.items() if (found := re.search(pattern, text))]
    return min(matches)[1] if matches else None


def declared_role(request: Request, phrases: Mapping[SideRole, str]) -> SideRole | None:
    text = f"{request.model}\n{instructions_of(request)}".lower() if phrases else ""
    return next((role for role, phrase in phrases.items() if phrase.lower() in text), None)


def side_role(request: Request, target_names: Sequence[str]) -> SideRole:
    """Returns the role of a side call. `target_names` are the descriptions in the acting model's latest reply."""
    texts = [*texts_in(request.messages)]
    has_image = bool(images_in(request.messages))
    role = _role_by_words(request)
    if (
        has_image
        and role in (None, "grounder", "extractor")
        and any(name in text for name in target_names for text in texts)
    ):
        return "grounder"
    if any(map(_asks_for_summary, [*texts[-1:], _system_text(request)])):
        return "summariser"
    if role and (has_image or role != "grounder"):
        return role
    is_greeting = len(request.messages) <= 2 and not has_image and sum(map(len, texts)) <= _MAX_GREETING_LENGTH
    return "connection test" if is_greeting else "extractor" if reply_schema(request) or request.tools else "summariser"


class SideCallDetector:
    """Classifies the requests of one run, in order. Earlier requests affect how later ones are classified."""

    def __init__(self) -> None:
        self.expects_format = False
        """Whether a request that drives the computer would be given a dialect, so that one without does not."""
        self._has_driven = self._had_dialect = False
        self._startup_calls = 0
        self._routine_texts: set[str] = set()
        """The texts that the harness has sent in requests that drove the computer."""

    def classify(self, request: Request, dialect: Dialect | None) -> bool:
        """Return whether `request` is a side call, and remember it for later requests.

        A request without tools can still drive the computer, since some dialects put their calls in the text.
        """
        if not request.tools and not dialect:
            return self._has_driven or self._is_startup_call(request)
        # The request has tools, but not the computer tool that the harness was driving with.
        if not dialect and (self._had_dialect or (forced_tool(request) and _role_by_words(request))):
            return True
        if (request.tools and tool_choice(request) == "forbidden") or self._ends_with_summary_request(request, dialect):
            return True
        self._has_driven, self._had_dialect = True, bool(dialect)
        self._routine_texts.update(texts_in(request.messages_since_reply()))
        return False

    def _is_startup_call(self, request: Request) -> bool:
        """Count a request without tools that precedes any driving request, and return whether it is a side call."""
        self._startup_calls += 1
        # A request with an image is taken to drive the computer, unless it asks for something else.
        if images_in(request.messages) and not (self.expects_format or _role_by_words(request)):
            return any(map(_asks_for_summary, texts_in([Message("system", request.system), *request.messages])))
        return self._startup_calls <= _MAX_STARTUP_CALLS

    def _ends_with_summary_request(self, request: Request, dialect: Dialect | None) -> bool:
        """Return whether the request ends with a new instruction to summarise.

        Nothing else makes a request a summariser's while it still carries the computer tool.
        """
        new_messages = request.messages_since_reply()
        has_earlier_reply = len(new_messages) < len(request.messages)
        if tool_choice(request) == "forced" or not new_messages or not has_earlier_reply:
            return False
        match new_messages[-1].blocks[-1:]:
            case [Text(text)] if text not in self._routine_texts and _asks_for_summary(text):
                return not _was_acted_on(text, request, dialect)
        return False


def _was_acted_on(text: str, request: Request, dialect: Dialect | None) -> bool:
    """Return whether the model answered this same text with an action earlier in the history."""
    answers = [answer.blocks for message, answer in pairwise(request.messages) if Text(text) in message.blocks]
    return any(Call in map(type, blocks) or (dialect and dialect.decode(Reply(blocks))) for blocks in answers)


def _asks_for_summary(text: str) -> bool:
    """Return whether the text asks for a summary now, and in place of an action."""
    sentences = re.split(r"[.!\n]", text.lower())
    wanted = any(_ASKS_FOR_SUMMARY.search(sentence) and not _APPLIES_LATER.search(sentence) for sentence in sentences)
    return wanted and not _ASKS_TO_CONTINUE.search(text.lower())
