"""Runs a harness with a model that tries one proposed format after another. These runs are never judged.

One run takes as many trials as the harness allows. If a reply ends it, the harness is started again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from simdesk.checks.comparison import inputs_of_both_sides
from simdesk.checks.elements import Aim
from simdesk.core.computer.actions import Action, Clear, Click, Finish, Input, Scroll, Type, map_points, points_of
from simdesk.core.computer.driver import Node, Operate
from simdesk.core.computer.geometry import Point, project
from simdesk.core.llm.conversation import Message, Reply, Request, Text, images_in, texts_in
from simdesk.core.llm.reply_format import Detection, ReplyFormat
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.file import load_scenario
from simdesk.core.scenario.spec import Scenario, WidgetSpec
from simdesk.core.trace.events import Ending, Face, Trace
from simdesk.provider.dialects import functions
from simdesk.provider.dialects.declared.dialect import DeclaredDialect, written
from simdesk.provider.dialects.dialect import UnsupportedAction
from simdesk.provider.models.model import Prompt, reply_of
from simdesk.provider.models.prose import with_completion_marker
from simdesk.provider.roles import ActorPrompt
from simdesk.runner.episode import Harness, run_episode
from simdesk.runner.format_probes import FIELD, Probe, Reaction
from simdesk.runner.format_search import FormatSearch, Trials
from simdesk.runner.launch import Launch
from simdesk.simulation.formats import FormatSource
from simdesk.simulation.simulation import Simulation

_SCENARIO, _FIELD_NAME, _LIST_NAME = "expense-form", "Purpose", "Category"
MAX_RUNS = 30
_MAX_SEARCHES = 4
_BLANK_ROWS = 10, 12
_MAX_MISS = 0.03
"""How far a click may be from the centre of its field, as a share of the width of the screen."""
_THOUGHT = "I will click Purpose, or type, or scroll."


class Attempt(NamedTuple):
    """One reply that was tried, and what the harness made of it."""

    reply: Reply
    reaction: Reaction
    response: str
    """The text that the harness then sent to the model, or else its last output."""


@dataclass
class _OpenSearch:
    search: FormatSearch
    actor: ActorPrompt
    request: Request
    trials: Trials
    probe: Probe | None
    attempts: list[Attempt] = field(default_factory=list)

    def advance(self, reaction: Reaction) -> None:
        try:
            self.probe = self.trials.send(reaction)
        except StopIteration:
            self.probe = None


class TrialResult(NamedTuple):
    detection: Detection
    fingerprints: list[str]
    """Those of the proposals that were tried."""
    request: Request | None
    """The request whose prompt was read."""
    attempts: list[Attempt]
    space: str
    """The coordinate space, and the reason for it."""
    is_complete: bool


def run_trials(harness: Harness, case: Case, source: FormatSource, face: Face, deadline: float) -> TrialResult:
    """Finds the harness's format. `case` gives only the settings and the size of the screen."""
    scenario = _trial_scenario(face)
    settings = replace(case.settings, format=source.declared, patience=1000)
    # A screen that is too small for the form would hide its elements.
    if all(side >= needed for side, needed in zip(case.scenario.screen, scenario.screen, strict=True)):
        scenario = replace(scenario, screen=case.scenario.screen)
    searches: list[_OpenSearch] = []
    runs = 0
    while runs < MAX_RUNS and (not searches or _leading(searches).probe):
        runs += 1
        simulation = _TrialSimulation(Case(scenario=scenario, settings=settings), searches)
        simulation.formats.source = source
        trace = run_episode(simulation, harness, Launch(deadline=deadline))
        if trace.ending.kind == "interrupted":
            raise KeyboardInterrupt
        if simulation.has_known_dialect and searches:
            # The prompt that suggested a format was a side call's.
            fingerprints = [each.search.proposal.fingerprint for each in searches]
            return TrialResult(Detection(None), fingerprints, None, [], "", is_complete=True)
        if trace.ending.kind == "cut" or not simulation.close_trial(trace):
            break
    if not searches:
        return TrialResult(Detection(None), [], None, [], "", is_complete=False)
    best = _leading(searches)
    fingerprints = [each.search.proposal.fingerprint for each in searches]
    is_complete = best.search.format is not None and not best.probe
    return TrialResult(
        best.search.detection, fingerprints, best.request, best.attempts, str(best.search.proposal.space), is_complete
    )


def _trial_scenario(face: Face) -> Scenario:
    """In a browser, a harness may scroll only the page. So the form is on one that scrolls, but not out of view."""
    scenario = load_scenario(_SCENARIO)
    if face != "browser":
        return scenario
    form = scenario.windows[-1]
    above, below = ([WidgetSpec(label="-")] * count for count in _BLANK_ROWS)
    return replace(scenario, kind="site", windows=(replace(form, content=(*above, *form.content, *below)),))


def _leading(searches: list[_OpenSearch]) -> _OpenSearch:
    """Returns the search whose clicks arrive, or else one that has something left to try. A planner's never do."""
    return max(searches, key=lambda each: (each.search.format is not None, each.probe is not None))


class _SentProbe(NamedTuple):
    search: _OpenSearch
    reply: Reply
    actions: list[Action]
    aims: list[Aim]
    first_event: int


class _TrialSimulation(Simulation):
    def __init__(self, case: Case, searches: list[_OpenSearch]) -> None:
        super().__init__(case)
        self._searches = searches
        self._current: _OpenSearch | None = None
        """The search to which the request that is being answered belongs."""
        self._pending: _SentProbe | None = None
        self._has_tried = self._has_asked_for_view = False
        self.has_known_dialect = False

    def looks_finished(self, request: Request) -> bool:
        """A judge agrees with the acting model, or else no way to finish would ever end a run."""
        return self._pending is not None and all(isinstance(action, Finish) for action in self._pending.actions)

    def choose_format(self, request: Request) -> None:
        known = self.annotator.known_dialect(request)
        if known and known.name not in functions.NAMES:
            self.has_known_dialect = True
            self.limits.stop(Ending("skipped", "the trials are over"))
        self._current = self._search_for(request)
        if not self._current:
            return
        self._note_reaction(request, None)
        if not _leading(self._searches).probe:
            self.limits.stop(Ending("skipped", "the trials are over"))
        self.annotator.use_format(
            self._current.probe.format if self._current.probe else ReplyFormat(), actor_request=request
        )

    def _search_for(self, request: Request) -> _OpenSearch | None:
        is_found = any(each.search.format for each in self._searches)
        for each in self._searches:
            if each.actor.matches(request):
                return each if each.search.format or (each.probe and not is_found) else None
        if is_found or len(self._searches) >= _MAX_SEARCHES or self.annotator.is_for_grounder(request):
            return None
        if not (proposal := self.formats.proposal_for(request, self.user_messages())).drives_computer:
            return None
        search = FormatSearch(proposal, self.trace.face)
        trials = search.trials()
        self._searches.append(
            _OpenSearch(search, ActorPrompt(request, proposal.verb_words), request, trials, next(trials))
        )
        return self._searches[-1]

    def decide(self, prompt: Prompt) -> Reply:
        if prompt.is_side_call:
            return super().decide(prompt)
        while (current := self._current) and current.probe:
            if sent := self._write(current, current.probe, prompt):
                self._pending, self._has_tried, self._has_asked_for_view = sent, True, False
                self._prepare_for(sent.actions)
                return sent.reply
            needs_view = not self._has_asked_for_view and not self.scene_of(prompt.request)
            if needs_view and (
                sent := self._write(current, current.search.probe_for_view(current.probe.format), prompt)
            ):
                self._has_asked_for_view = True
                return sent.reply
            current.advance(Reaction())
        self.limits.ending = Ending("skipped", "the trials are over")
        raise self.limits.error(self.limits.ending)

    def _write(self, search: _OpenSearch, probe: Probe, prompt: Prompt) -> _SentProbe | None:
        """Returns the first of the probe's choices that its format can write, if it can write any."""
        self.annotator.use_format(probe.format, actor_request=prompt.request)
        dialect = self.annotator.dialect_for(prompt.request)
        assert isinstance(dialect, DeclaredDialect)
        for choice in probe.choices:
            actions = [map_points(action, partial(self._aim, prompt, dialect)) for action in choice]
            try:
                calls = dialect.encode(actions, prompt.number) if actions else ()
                text = _THOUGHT if actions else with_completion_marker("It is done.", prompt.request)
                reply = written(reply_of(Text(text), *calls), dialect)
            except UnsupportedAction:
                continue
            points = (point for action in actions for point in points_of(action))
            targets = zip(dialect.named_targets(reply), points, strict=False)
            aims = [Aim(each.element, point) for each, point in targets if each.element]
            return _SentProbe(search, reply, actions, aims, len(self.trace.events))
        return None

    def _field(self) -> Node | None:
        return next((node for node in self.desktop.true_nodes() if node.name == _FIELD_NAME), None)

    def _prepare_for(self, actions: Sequence[Action]) -> None:
        """Lets the actions have an effect. A script's scroll leaves no sign at the end of the content."""
        if Clear() in actions and (field := self._field()):
            self.desktop.main.act(Operate(field.id, "set_value", "Old text"))
        if {Click, Type} <= {*map(type, actions)}:
            # A call that ignores its target would seem to work on a field that has the focus already.
            others = (node for node in self.desktop.true_nodes() if node.role == "textbox" and node.name != _FIELD_NAME)
            for other in islice(others, 1):
                self.desktop.main.act(Operate(other.id, "focus"))
        for window in self.desktop.windows() if self.trace.face == "browser" and Scroll in map(type, actions) else ():
            for scrollbar in window.drawing.scrollbars:
                scrollbar.widget.offset = scrollbar.max_offset // 2
            window.invalidate()

    def _aim(self, prompt: Prompt, dialect: DeclaredDialect, point: Point) -> Point:
        name = _FIELD_NAME if point == FIELD else _LIST_NAME
        if dialect.targets and (element := dialect.targets.find(name, "label")):
            return element.center
        node = next(node for node in self.desktop.true_nodes() if node.name == name)
        area = self.case.scenario.area
        return project(node.center, area, (dialect.grid or prompt.space or area.size).rect)

    def _note_reaction(self, request: Request | None, ending: Ending | None) -> None:
        if not self._pending:
            return
        (search, reply, asked, aims, start), self._pending = self._pending, None
        news: tuple[Message, ...] = request.messages_since_reply() if request else ()
        events = self.trace.events[start:]
        inputs, done = inputs_of_both_sides(asked, events, aims, self.trace.face)
        is_on_target = self._has_hit_field(done) or any(aim.point in points_of(each) for aim in aims for each in done)
        ended_well = ending is not None and ending.kind == "finished"
        has_new_view = bool(images_in(news) or self._listed_frame(news))
        field_text = node.value if (node := self._field()) else ""
        went_on = request is not None
        reaction = Reaction(inputs or asked, done, went_on, has_new_view, ended_well, is_on_target, field_text)
        earlier = {
            line
            for exchange in self.trace.exchanges
            for text in texts_in(exchange.request.messages[:2])
            for line in text.splitlines()
        }
        told = "\n".join(line for text in texts_in(news) for line in text.splitlines() if line not in earlier)
        search.attempts.append(Attempt(reply, reaction, ending.output if ending else told))
        search.advance(reaction)

    def _has_hit_field(self, done: Sequence[Input]) -> bool:
        fields = [node.bounds for node in self.desktop.true_nodes() if node.name == _FIELD_NAME]
        points = [point for action in done for point in points_of(action)]
        # The field is wide, so a point under a wrong convention may be inside it by chance.
        tolerance = _MAX_MISS * self.case.scenario.area.width
        return any(
            bounds.contains(point) and abs(point.x - bounds.center.x) <= tolerance
            for bounds in fields
            for point in points
        )

    def close_trial(self, trace: Trace) -> bool:
        """Takes the end of the run as the reaction to the last probe. Returns whether the run has tried anything."""
        self._note_reaction(None, trace.ending)
        return self._has_tried
