"""Proposes templates from the text of a prompt: its examples, usage lines, lists of actions and forms."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from simdesk.provider.inference.assembled import assembled_snippets
from simdesk.provider.inference.conventions import Conventions
from simdesk.provider.inference.forms import forms_in
from simdesk.provider.inference.lexicon import (
    CHAINED_METHOD,
    FUNCTION_WORD,
    KEY_NAME,
    Guess,
    action_by_name,
    likely_actions,
)
from simdesk.provider.inference.notation import definitions_in, variants
from simdesk.provider.inference.ranking import MAX_PENALTY, CallCandidate
from simdesk.provider.inference.shown_calls import ShownCall, parse_call
from simdesk.provider.inference.shown_values import readings_for, templates_of, with_parameters, with_selector
from simdesk.provider.inference.signatures import signatures_in
from simdesk.provider.inference.snippets import Snippet, mentions_of, snippets_in
from simdesk.provider.inference.styles import USUAL_EXAMPLES, Style, examples_for_outline, style_of
from simdesk.provider.inference.uses import uses_of

_SIGNATURE = re.compile(r"\w\(.*\w: ?(int|str|float|bool|[Ll]ist)\b|\(self\b")
_COMMON_WORD_COUNT = 4
_MAX_STYLES = 6
_MAX_CLUMSINESS = 3.5


class TextCall(NamedTuple):
    action: str
    candidate: CallCandidate
    span: tuple[int, int] | None = None
    """Where the prompt shows the call."""


class TextReader:
    def __init__(self, prompt: str, conventions: Conventions) -> None:
        self._prompt, self._conventions = prompt, conventions
        self._signatures = signatures_in(prompt)
        self._first_words = Counter(re.findall(r"(?m)^[^\w\n]*(\w+)", prompt))
        self._styles: dict[Style, tuple[float, str]] = {}
        """For each style, its penalty and the family of the call that shows it."""
        self._about: dict[str, list[str]] = defaultdict(list)
        """What the prompt says about each name. An example means what the words beside its usage line say."""

    def calls(self) -> Iterator[TextCall]:
        snippets = [*snippets_in(self._prompt), *assembled_snippets(self._prompt)]
        definitions = definitions_in(self._prompt)
        listed = {signature.name for signature in self._signatures if signature.parameters}
        shown = [
            (with_selector(parse_call(text), listed), snippet, snippet.penalty + penalty + clumsiness)
            for snippet in snippets
            for text, penalty in variants(snippet.text, definitions)
            if (clumsiness := _clumsiness(text, snippet.is_set_off)) <= _MAX_CLUMSINESS
            and not _SIGNATURE.search(snippet.text)
        ]
        functions = {each.name.rpartition(".")[2]: each for each in reversed(self._signatures) if each.is_function}
        for signature in self._signatures:
            self._about[signature.name.rpartition(".")[2]].append(signature.description)
        for call, snippet, penalty in sorted(shown, key=lambda each: each[2]):
            self._about[call.name] += snippet.descriptions[:1] if penalty < 1 else []
        for call, snippet, penalty in shown:
            function = functions.get(call.name.rpartition(".")[2])
            yield from self._shown_calls(
                with_parameters(call, function.parameters) if function else call, snippet, penalty
            )
        outlines = [example for snippet in snippets for example in examples_for_outline(snippet.text)]
        named = [example for word, example in USUAL_EXAMPLES if word and re.search(word, self._prompt)]
        for penalty, examples in ((0.6, outlines), (1, named), (2.5, [example for _, example in USUAL_EXAMPLES[:4]])):
            for example in examples:
                self._note_style(parse_call(example), "click", penalty, example)
        yield from self._listed_calls()
        yield from self._form_calls()

    def _descriptions(self, call: ShownCall, snippet: Snippet) -> list[str]:
        words = [
            token.word
            for token in call.names[:4]
            if len(token.word) > 1 and not FUNCTION_WORD.fullmatch(token.word.lower())
        ]
        # A word that every call has says nothing about any.
        words = [word for word in words if self._first_words[word] < _COMMON_WORD_COUNT or len(words) == 1]
        mentioned = [text for word in words for text in [*self._about[word][:1], *self._mentions(word)]]
        placeholders = " ".join(each.hint for each in call.parameters if " " in each.hint)
        known = self._about[call.name] + self._about[call.name.rpartition(".")[2]]
        # The line above a list describes none of its items.
        beside, above = (snippet.descriptions, []) if self._is_described(snippet) else ([], snippet.descriptions)
        return [
            *dict.fromkeys(
                filter(None, [placeholders, *beside[:1], *mentioned, *above, *known, *beside[1:], call.name])
            )
        ]

    def _is_described(self, snippet: Snippet) -> bool:
        return (
            bool(snippet.descriptions)
            and snippet.descriptions[0] not in self._prompt[: snippet.start].rpartition("\n")[0]
        )

    def _mentions(self, word: str) -> list[str]:
        if (key := f"mentions of {word}") not in self._about:
            self._about[key] = mentions_of(word, self._prompt)
        return self._about[key]

    def _shown_calls(self, shown: ShownCall, snippet: Snippet, penalty: float) -> Iterator[TextCall]:
        if not shown.names and not (self._is_described(snippet) and snippet.family.startswith(("line", "code"))):
            return
        penalty += min(max(0, len(shown.names) - 2) * 0.15, 0.9)
        # The name at the head of an entry is no call to it.
        if any(shown.text in (each.name, f"{each.name} |") and each.parameters for each in self._signatures):
            penalty += 1.5
        # A long chain of methods shows several actions.
        chaining = max(0, len(CHAINED_METHOD.findall(shown.text)) - 1)
        descriptions = self._descriptions(shown, snippet)
        guesses = likely_actions(shown.name, descriptions)
        if (
            KEY_NAME.search(shown.text)
            and re.search(r"(?i)\b(ctrl|enter|esc)\b", shown.text)
            and "key" not in [each.action for each in guesses[:1]]
        ):
            guesses.append(Guess("key", 0.6))
        before_values = shown.text[: shown.holes[-1].start] if shown.holes else ""
        names = [
            each.name
            for each in self._signatures
            if each.parameters and re.search(rf"(?<![\w/-]){re.escape(each.name)}(?![\w/-])", before_values)
        ]
        names += [
            token.word for token in shown.names if action_by_name(token.word) and token.start < len(before_values)
        ][:1]
        is_example = any(each.example and not each.is_bare_word for each in shown.parameters)
        has_style = (is_example or snippet.is_set_off) and snippet.family != "element pair"
        for name in dict.fromkeys(names) if has_style else ():
            self._note_style(shown, name, penalty + (0 if is_example else 0.7), snippet.family)
        penalty += chaining
        for guess in guesses:
            for call, extra in readings_for(guess.action, shown) if penalty + guess.penalty <= MAX_PENALTY else ():
                is_certain = guess.is_named and call.holes == shown.holes and penalty < 0.5
                for use in uses_of(
                    guess.action, call.parameters, call.text, "\n".join(descriptions[:6]), self._conventions
                ):
                    # Any sentence about an action has words such as "text" and "key".
                    is_only_words = all(each.is_bare_word or each not in shown.parameters for each in use.values)
                    names_key = re.search(r"(?i)ctrl|\benter\b", call.text)
                    prose = 2 if is_only_words and not snippet.is_set_off and not names_key else 0
                    for unfit, text in templates_of(call, use):
                        total = penalty + guess.penalty + extra + use.penalty + unfit + prose
                        for action, template in use.written_as(text):
                            candidate = CallCandidate(
                                template, total, snippet.family, is_certain and not unfit, use.is_sign_guessed
                            )
                            yield TextCall(action, candidate, (snippet.start, snippet.end))

    def _note_style(self, call: ShownCall, name: str, penalty: float, family: str) -> None:
        if style := style_of(call, name):
            self._styles[style] = min((penalty, family), self._styles.get(style, (penalty, family)))

    def _listed_calls(self) -> Iterator[TextCall]:
        styles = sorted(self._styles, key=self._styles.__getitem__)[:_MAX_STYLES]
        for signature in self._signatures:
            for guess in likely_actions(signature.name, [signature.description, *self._mentions(signature.name)]):
                for use in uses_of(
                    guess.action, signature.parameters, signature.name, signature.description, self._conventions
                ):
                    unused = sum(each not in use.values and not each.is_optional for each in signature.parameters)
                    for style in styles:
                        style_penalty, family = self._styles[style]
                        penalty = signature.penalty + style_penalty + guess.penalty + use.penalty + unused + 0.2
                        for text in style.templates(signature.name, signature.parameters, use.values):
                            is_certain = guess.is_named and signature.is_function and penalty < 1
                            for action, template in use.written_as(text):
                                yield TextCall(
                                    action,
                                    CallCandidate(
                                        template,
                                        penalty,
                                        family,
                                        is_certain,
                                        use.is_sign_guessed,
                                        style_penalty=style_penalty,
                                    ),
                                )

    def _form_calls(self) -> Iterator[TextCall]:
        for form in forms_in(self._prompt):
            for name in form.actions:
                descriptions = self._mentions(name) + re.findall(
                    rf"(?i)\b(?:for|use) {re.escape(name)}\b([^.]*)", self._prompt
                )
                for guess in likely_actions(name, descriptions):
                    for use in uses_of(guess.action, form.parameters, name, "\n".join(descriptions), self._conventions):
                        for rank, text in enumerate(form.templates(name, use.values)):
                            for action, template in use.written_as(text):
                                candidate = CallCandidate(
                                    template, guess.penalty + use.penalty + rank, "form", False, use.is_sign_guessed
                                )
                                yield TextCall(action, candidate, (form.start, form.end))


def _clumsiness(text: str, is_set_off: bool) -> float:
    """Returns a penalty for the signs that a snippet is not one whole call."""
    unquoted = re.sub(r"""<[^<>]*>|"[^"]*"|(?<!\w)'[^']*'""", "", text)
    signs = (
        (
            4,
            any(unquoted.count(opening) != unquoted.count(closing) for opening, closing in ("()", "[]", "{}"))
            or '"' in unquoted,
        ),
        # A part of an object, and the definition of a tool.
        (4, re.match(r'"[^"]*"\s*[:,]', text)),
        (
            4,
            re.search(
                r"""["'](parameters|properties|optional|required)["']: (\{\s*["']\w+["']: \{|True|False)""", text
            ),
        ),
        (1.5, text.endswith((",", ":"))),
        (0.5, text.startswith("[{")),
        # A heading, or a call with its description.
        (0.8, re.search(r"\w [-–—] \w|\. +[A-Z]", unquoted)),
    )
    return sum(penalty for penalty, is_present in signs if is_present) + len(FUNCTION_WORD.findall(unquoted)) * (
        0.25 if is_set_off else 0.6
    )
