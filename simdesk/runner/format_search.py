"""Decides which template to try next on a harness, and which of those tried make up its format.

A trial settles syntax and names only. The coordinate space, the order of x and y, and the direction of a scroll are
the same in every template, as the prompt gives them. So a bug in the harness cannot be learnt as a part of its format.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from simdesk.core.computer.actions import Click, Finish, Press, Screenshot, Type, Wait
from simdesk.core.llm.reply_format import Detection, ReplyFormat
from simdesk.core.trace.events import ELEMENT_FACES, Face
from simdesk.provider.dialects.declared.calls import FIXED_KEYS
from simdesk.provider.dialects.declared.coordinates import STATED
from simdesk.provider.dialects.declared.validation import FORMAT_SETTING
from simdesk.provider.inference.proposal import LIKELY_PENALTY, Proposal, repeats_envelope, whole_replies
from simdesk.provider.inference.ranking import CallCandidate
from simdesk.runner.format_probes import FIELD, PROBES, TEXT, Probe, Reaction

_ALTERNATIVES = {
    "click_and_type": {"type"},
    "fill": {"type", "hotkey"},
    "scroll_down": {"scroll"},
    "scroll_up": {"scroll"},
    "scroll": {"scroll_down"},
    **{action: {"hotkey"} for action in FIXED_KEYS},
}
"""An action is not needed if all these others have been found."""
_PHONE_KEYS = ("go_back", "go_home")
_NAME_SLOT = re.compile(r"\{(id|label|target)\b")
_BASIC = ("type", "click_and_type", "hotkey", "key", "scroll", "scroll_down", "scroll_up")
_MAX_CLICK_TRIALS, _MAX_OTHER_TRIALS, _MAX_FINISH_TRIALS = 60, 2, 5
_MAX_OTHER_READINGS = 6
_MAX_BASIC_PENALTY = 4
_GRIDS = ("thousandths", "percent", "fractions", "10000x10000")
_SPELLINGS = ("x11", "browser", "plain")


Trials = Generator[Probe, Reaction, None]


class FormatSearch:
    """`trials` yields probes, and is sent the reaction to each. `detection` holds what has been found so far."""

    def __init__(self, proposal: Proposal, face: Face) -> None:
        self.proposal, self._face = proposal, face
        self.format: ReplyFormat | None = None
        self._notices: list[str] = []
        self._untested: list[str] = []
        self._click = proposal.clicks[0]

    @property
    def detection(self) -> Detection:
        untested = (
            f"the prompt offers {', '.join(self._untested)}, but no call that simdesk tried for that had an effect"
        )
        has_points = self.format and re.search(r"\{(\w+_)?(x|left|target)\b", str(self.format.actions))
        assumed = [str(self.proposal.space)] if has_points and not self.proposal.space.is_stated else []
        return Detection(self.format, (*assumed, *self._notices, *([untested] if self._untested else [])))

    def trials(self) -> Trials:
        yield from self._find_click()
        if not self.format:
            return
        likeliest = {
            name: [each.penalty for each in self.proposal.ranked(name, self._click)[:1]] or [9]
            for name in ("scroll", "scroll_down")
        }
        first = ["scroll_down", "scroll_up"] if likeliest["scroll_down"] < likeliest["scroll"] else []
        for action in dict.fromkeys([*first, *PROBES]):
            found = self.format.actions.keys() | self.format.replies.keys()
            if action not in _PHONE_KEYS and not found >= _ALTERNATIVES.get(action, {action}):
                yield from self._find(action, self.proposal.ranked(action, self._click))
        yield from self._find_page_scrolls()
        yield from self._find_separator()
        yield from self._find_key_spelling()
        # These leave the form, so they come last.
        for action in _PHONE_KEYS if self._face == "adb" else ():
            yield from self._find(action, self.proposal.ranked(action, self._click))
        yield from self._find_finish()

    def probe_for_view(self, tried: ReplyFormat) -> Probe:
        """Returns a reply that only asks for a view of the screen, without which no element can be named."""
        ways = {action: each.template for action in ("wait", "screenshot") for each in self.proposal.ranked(action)[:1]}
        return Probe(replace(tried, actions=dict(ways), replies={}), [[Screenshot()], [Wait(1)]])

    def _find_click(self) -> Trials:
        proposal = self.proposal
        pairs = product(enumerate(proposal.envelopes), proposal.clicks)

        def penalty(pair: tuple[tuple[int, str], CallCandidate]) -> float:
            (rank, envelope), click = pair
            return rank / 2 + click.penalty + (1 if repeats_envelope(envelope, click) else 0)

        ranked = sorted(pairs, key=penalty)
        arrived: list[tuple[ReplyFormat, CallCandidate]] = []
        understood = []
        trials_left, is_on_target = _MAX_CLICK_TRIALS, False
        for (_, envelope), candidate in ranked:
            # Once a click has arrived in the wrong place, only another reading of the prompt's calls is worth a try.
            if trials_left <= 0 or (arrived and (envelope != arrived[0][0].reply or candidate.is_declared)):
                continue
            tried = ReplyFormat(
                envelope, {"click": candidate.template}, coordinates=proposal.space.name, carrier=proposal.carrier
            )
            reaction = yield Probe(tried, [[Click(FIELD)]])
            trials_left -= 1
            if reaction.is_exact() and (reaction.is_on_target or candidate.is_certain):
                arrived, is_on_target = [(tried, candidate)], reaction.is_on_target
                break
            if reaction.is_exact():
                arrived.append((tried, candidate))
                trials_left = min(trials_left, _MAX_OTHER_READINGS)
            elif reaction.is_related and candidate.is_certain:
                understood.append((tried, candidate))
        if found := arrived or understood:
            self.format, self._click = found[0]
        if arrived and not is_on_target:
            yield from self._try_other_conventions(arrived[0][0])

    def _try_other_conventions(self, missed: ReplyFormat) -> Trials:
        """Gives the format up if its click misses, and would hit under a convention that simdesk may have overlooked.

        The prompt may state that convention in words that simdesk has not understood. To take it would hide a bug if
        the prompt does not, and to keep the assumption would blame a sound harness if it does.
        """
        spaces = ["pixels", *_GRIDS]
        if self.proposal.space.is_stated:
            # The size of a stated grid may be misread. To take a grid for pixels, or the reverse, is a harness's bug.
            spaces = [] if missed.coordinates in ("pixels", STATED) else [*_GRIDS]
        others = {
            f"coordinates as {name}": replace(missed, coordinates=name) for name in spaces if name != missed.coordinates
        }
        swapped = re.sub(r"\{x\}(\W+)\{y\}", r"{y}\1{x}", str(missed.actions["click"]))
        if swapped != missed.actions["click"] and not self.proposal.is_order_stated:
            others["y before x"] = replace(missed, actions={"click": swapped})
        for convention, tried in others.items():
            if (yield Probe(tried, [[Click(FIELD)]])).is_on_target:
                self.format = None
                self._notices = [
                    f"the harness reads {convention}, and simdesk does not find that in the prompt; "
                    f"tell the model so, or declare it under {FORMAT_SETTING}"
                ]
                return

    def _with(self, action: str, template: str, is_whole_reply: bool) -> ReplyFormat:
        assert self.format
        table = "replies" if is_whole_reply else "actions"
        return replace(self.format, **{table: getattr(self.format, table) | {action: template}})

    def _ways_to_write(
        self, action: str, candidates: Sequence[CallCandidate]
    ) -> Iterator[tuple[CallCandidate, ReplyFormat]]:
        """Yields each candidate inside the envelope, and the first few as whole replies too."""
        assert self.format
        for candidate in candidates:
            if not repeats_envelope(self.format.reply, candidate):
                yield candidate, self._with(action, candidate.template, candidate.is_whole_reply)
            if action == "finish" and not candidate.is_whole_reply and self.format.reply != "{calls}":
                yield candidate, self._with(action, candidate.template, True)
        for candidate in candidates[:2] if action in (*_BASIC, "finish") and self.format.carrier == "text" else ():
            for template in whole_replies(candidate.template, self.proposal.envelopes[:3]):
                if template != self.format.reply.replace("{calls}", candidate.template):
                    yield candidate, self._with(action, template, True)

    def _find(self, action: str, candidates: Sequence[CallCandidate]) -> Trials:
        best: tuple[CallCandidate, ReplyFormat] | None = None
        assert self.format
        is_understood = False
        is_covered_by_hotkey = action == "key" and "{keys" in str(self.format.actions.get("hotkey"))
        is_needed = action in _BASIC and not is_covered_by_hotkey
        for candidate, tried in self._ways_to_write(
            action, candidates[: None if action in _BASIC else _MAX_OTHER_TRIALS]
        ):
            # Nothing shows whether a harness has understood a call that gives no input.
            if action in ("wait", "screenshot") and candidate.penalty > LIKELY_PENALTY - 0.5:
                continue
            if candidate.penalty > (_MAX_BASIC_PENALTY if is_needed else LIKELY_PENALTY + 0.5):
                continue
            if is_covered_by_hotkey and "{thought}" in candidate.template:
                continue
            # Only this action's template may write the probe.
            alone = replace(
                tried,
                **{
                    table: {name: text for name, text in getattr(tried, table).items() if name == action}
                    for table in ("actions", "replies")
                },
            )
            reaction = yield Probe(alone, PROBES[action])
            if action == "fill" and reaction.field_text != TEXT and not candidate.is_certain:
                continue
            if reaction.is_exact(candidate.is_sign_guessed) and not (candidate.is_declared and reaction.ignores_point):
                best = candidate, tried
                is_signed = candidate.is_sign_guessed and action == "scroll" and "{amount:down" in candidate.template
                if is_signed and not (yield Probe(alone, PROBES["scroll_up"])).is_exact(compares_direction=True):
                    # The call may be meant for one way only.
                    one_way = candidate.template.replace("{amount:down", "{amount")
                    best = candidate, self._with("scroll_down", one_way, candidate.is_whole_reply)
                break
            if reaction.is_related and candidate.is_certain and not is_understood and not candidate.is_sign_guessed:
                best, is_understood = (candidate, tried), True
            elif candidate.is_declared and candidate.is_certain and reaction.asked and not best:
                # A schema leaves no doubt about how to write the call, so the harness is at fault.
                best = candidate, tried
        if best:
            self.format = best[1]
            if action == "fill" and self.format.actions.get("click_and_type") == best[0].template:
                del self.format.actions["click_and_type"]
            if best[0].is_sign_guessed:
                self._notices.append(
                    "the prompt does not say which way a positive amount scrolls, so the harness's own way is taken"
                )
        elif (
            any(candidate.is_certain and candidate.penalty < LIKELY_PENALTY for candidate in candidates)
            and action not in ("key", "click_and_type", "fill")
            and not (action == "type" and self.proposal.ranked("click_and_type"))
        ):
            self._untested.append(action)

    def _find_page_scrolls(self) -> Trials:
        """Adds a call without an element to each scroll that names one, since a listing has no id for the page."""
        assert self.format
        for action, named in [*self.format.actions.items()] if self._face in ELEMENT_FACES else ():
            if action.startswith("scroll") and isinstance(named, str) and _NAME_SLOT.search(named):
                candidates = self.proposal.ranked(action, self._click)
                plain_ones = [each for each in candidates if not _NAME_SLOT.search(each.template)]
                yield from self._find(action, [each for each in plain_ones if each.penalty < LIKELY_PENALTY][:1])
                if (plain := str(self.format.actions[action])) != named:
                    self.format = replace(self.format, actions=self.format.actions | {action: (named, plain)})

    def _find_separator(self) -> Trials:
        assert self.format
        if self.proposal.max_calls == 1 or "type" not in self.format.actions:
            return
        is_list = bool(re.search(r"\[\s*\{calls\}", self.format.reply))
        for separator in [", "] if is_list else ["\n", "; "]:
            tried = replace(self.format, separator=separator, max_calls=self.proposal.max_calls)
            if (yield Probe(tried, [[Click(FIELD), Type(TEXT)]])).is_exact():
                self.format = tried
                return

    def _find_key_spelling(self) -> Trials:
        """Tries the usual names of the keys that have several."""
        assert self.format
        spellings = dict.fromkeys(["browser" if self._face == "browser" else "", "", *_SPELLINGS])
        for spelling in spellings if "hotkey" in self.format.actions else ():
            respelt = {
                action: re.sub(r"\{(keys?|modifiers)\b", rf"{{\1:{spelling}", template)
                for action, template in self.format.actions.items()
                if spelling and isinstance(template, str)
            }
            tried = replace(self.format, actions=self.format.actions | respelt)
            if (yield Probe(tried, [[Press(("ctrl", "meta", "pagedown"))], [Press(("meta", "pagedown"))]])).is_exact():
                self.format = tried
                return

    def _find_finish(self) -> Trials:
        candidates = self.proposal.ranked("finish", self._click)[:_MAX_FINISH_TRIALS]
        for candidate, tried in self._ways_to_write("finish", candidates):
            reaction = yield Probe(tried, [[Finish("It is done.")]])
            if reaction.ended_well or (
                candidate.is_declared and candidate.is_certain and reaction.asked and not reaction.done
            ):
                self.format = tried
                # Giving up would end a run for each trial. It is written like the way to finish that has worked.
                for failing in self.proposal.ranked("fail", self._click)[:1]:
                    if failing.is_certain and failing.penalty < LIKELY_PENALTY:
                        self.format = self._with(
                            "fail", failing.template, failing.is_whole_reply or "finish" in tried.replies
                        )
                return
        assert self.format
        # A format without `finish` is tried with a reply in plain text.
        self.format = replace(self.format, can_finish=(yield Probe(self.format, [[]])).ended_well)
