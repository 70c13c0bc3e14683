"""Chooses the reply format of an episode whose harness has no computer tool that simdesk knows.

In order, that is the user's declaration, the format that the case has saved, the one that trials have found, or the
likeliest one that the request suggests.

A template is text that a harness may run. So one from a file is used only if the harness's own request suggests it.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from simdesk.core.computer.actions import Click, Press, Scroll, Type
from simdesk.core.computer.geometry import Point
from simdesk.core.llm.conversation import Request
from simdesk.core.llm.reply_format import Detection, ReplyFormat
from simdesk.core.scenario.case import Case
from simdesk.core.trace.events import Face, Trace
from simdesk.provider.annotator import Annotator
from simdesk.provider.dialects import format_dialect, functions
from simdesk.provider.dialects.declared.function import ReplyWriter
from simdesk.provider.dialects.dialect import Dialect, UnsupportedAction
from simdesk.provider.dialects.json_tools import verbs_of
from simdesk.provider.dialects.verbs import ACTION_TEMPLATES, TYPE_TEXT_AT
from simdesk.provider.roles import names_verbs

if TYPE_CHECKING:
    from simdesk.provider.inference.proposal import Proposal

_BASIC_ACTIONS = {"type": Type, "hotkey": Press, "scroll": Scroll}
_MAX_REQUESTS_READ = 8
"""If none of a run's first requests suggests a format, the later ones are not read for one."""


class FormatSource(Protocol):
    """What is known about one harness's format beyond an episode."""

    @property
    def declared(self) -> ReplyFormat | None: ...

    @property
    def writer(self) -> ReplyWriter | None:
        """The function that the declaration names."""

    @property
    def examples(self) -> Sequence[str]:
        """The replies in the log that the declaration names."""

    def detection_for(self, proposal: "Proposal") -> Detection | None:
        """Returns what trials have found, or None if they have yet to be run."""

    def run_trials(self, case: Case, face: Face, deadline: float) -> None: ...


class FormatSelector:
    def __init__(self, trace: Trace, annotator: Annotator) -> None:
        self._trace, self._annotator = trace, annotator
        self.source: FormatSource | None = None
        """Without one, no trial is run."""
        self.needs_trials = False
        """Whether the episode has to start again, after trials."""
        self._is_settled = False
        self._requests_read = 0

    def prepare_for(self, request: Request, user_texts: Sequence[str], is_trusted: bool) -> None:
        """Gives the annotator a format, if this is the first request that shows the need for one."""
        if self._is_settled:
            return
        settings, source = self._trace.case.settings, self.source
        saved = settings.format or ReplyFormat()
        known = self._annotator.known_dialect(request)
        is_declared = source is not None and saved == source.declared
        # A case may be replayed on a harness of another format.
        is_vouched_for = is_trusted and not saved.function and (not known or known.name in functions.NAMES)
        if saved.is_complete and (
            is_declared or (is_vouched_for and names_verbs(request, format_dialect(saved, request).verb_words))
        ):
            self._is_settled = True
            self._annotator.use_format(saved, source.writer if source else None)
            return
        self._requests_read += 1
        if (
            settings.dialect
            or self._requests_read > _MAX_REQUESTS_READ
            or (known and not self._may_lack_actions(known))
        ):
            self._is_settled = True
            return
        proposal = self.proposal_for(request, user_texts)
        if not proposal.drives_computer or (known and not _offers_more(proposal, known)):
            self._is_settled = known is not None
        elif saved.is_complete and proposal.explains(saved):
            self._use(Detection(saved), request)
        elif not source:
            self._use(proposal.untried_detection(), request)
        elif not (detection := source.detection_for(proposal)):
            self.needs_trials = True
        elif detection.format and proposal.explains(detection.format, only="click"):
            self._use(detection, request)
        elif not detection.format:
            self._trace.notices += tuple(notice for notice in detection.notices if notice not in self._trace.notices)

    def proposal_for(self, request: Request, user_texts: Sequence[str]) -> "Proposal":
        # Most harnesses use a vendor's tool, and need not import this.
        from simdesk.provider.inference.proposal import propose

        hints = self._trace.case.settings.format
        proposal = propose(request, user_texts, self.source.examples if self.source else ())
        return (
            proposal.in_space(hints.coordinates) if hints and hints.coordinates and not hints.is_complete else proposal
        )

    def _may_lack_actions(self, dialect: Dialect) -> bool:
        """Whether the dialect may hold only those of the harness's own tools that have usual names."""
        mapping = self._trace.case.settings.tools
        return dialect.name in functions.NAMES and not (mapping.actions or mapping.parameters)

    def _use(self, detection: Detection, request: Request) -> None:
        assert detection.format
        self._is_settled = True
        self._annotator.use_format(detection.format, actor_request=request)
        case = self._trace.case
        self._trace.case = replace(case, settings=replace(case.settings, format=detection.format))
        self._trace.notices += detection.notices


def _offers_more(proposal: "Proposal", dialect: Dialect) -> bool:
    """Whether the dialect cannot click, or has no verb at all for a basic action that the request suggests."""
    try:
        dialect.encode([Click(Point(1, 1))], 0)
    except UnsupportedAction:
        return True
    kinds = {Type if verb.name == TYPE_TEXT_AT else type(ACTION_TEMPLATES.get(verb.name)) for verb in verbs_of(dialect)}
    return any(proposal.ranked(name) and kind not in kinds for name, kind in _BASIC_ACTIONS.items())
