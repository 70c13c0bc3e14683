"""Keeps what is known about a harness's reply format: the user's declaration, and what trials have found.

The result of the trials is saved in the output folder, so that later commands need none until the prompt changes.
"""

import contextlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import xxhash

from simdesk.core.computer.actions import Action
from simdesk.core.errors import InputError
from simdesk.core.io.files import MEGABYTE, decode_json, read_text
from simdesk.core.io.output_kinds import DETECTION
from simdesk.core.io.outputs import write_output
from simdesk.core.llm.conversation import Call, Text
from simdesk.core.llm.reply_format import Detection, ReplyFormat
from simdesk.core.scenario.case import Case
from simdesk.core.trace.events import Ending, Face
from simdesk.provider.dialects.declared.function import ReplyWriter
from simdesk.provider.dialects.declared.validation import validate_format
from simdesk.recording import importers
from simdesk.runner.episode import Harness
from simdesk.runner.launch import Launch
from simdesk.runner.options import Options
from simdesk.runner.user_modules import import_function
from simdesk.simulation.faces import why_unsuited
from simdesk.simulation.simulation import Simulation

if TYPE_CHECKING:
    from simdesk.provider.inference.proposal import Proposal
    from simdesk.runner.format_trials import TrialResult

_MAX_EXAMPLES = 200


class _SavedDetection(msgspec.Struct, kw_only=True):
    format: str = "simdesk-detection"
    fingerprints: list[str]
    reply_format: ReplyFormat | None
    """None if the harness has turned out to use a tool that simdesk knows."""
    notices: tuple[str, ...]


class FormatMemory:
    """Implements `FormatSource`. Without a `harness`, no trial can be run, and the likeliest format is taken."""

    def __init__(self, options: Options, harness: Harness | None, harness_name: str = "") -> None:
        self._options, self._harness = options, harness
        self.declared = validate_format(options.format) if options.format else None
        key = ascii([harness_name or options.harness_name, self.declared])
        self._path = Path(options.out, "formats", f"{xxhash.xxh32_hexdigest(key.encode())}.json").absolute()
        self._folder = options.folder_for("format").absolute()
        self.result: TrialResult | None = None
        self._detection: Detection | None = None
        self.uses_saved_detection = True
        self.writer = self._load_writer()

    def _load_writer(self) -> ReplyWriter | None:
        if not (self.declared and (name := self.declared.function)):
            return None
        function = import_function(name, self._folder)

        def write(action: Action) -> str | None:
            try:
                text = function(action)
            except Exception as error:
                raise InputError(f"failed for {action}: {type(error).__name__}: {error}", name) from None
            if not isinstance(text, str | None):
                raise InputError(f"must return the reply's text or None, not {type(text).__name__}", name)
            return text

        return write

    @cached_property
    def examples(self) -> Sequence[str]:
        if not (self.declared and self.declared.log):
            return ()
        log = importers.open_trace(self._folder / self.declared.log)
        blocks = (block for exchange in log.answered if exchange.reply for block in exchange.reply.blocks)
        texts = (
            block.text if isinstance(block, Text) else block.arguments
            for block in blocks
            if isinstance(block, Text | Call)
        )
        return [*dict.fromkeys(texts)][:_MAX_EXAMPLES]

    def detection_for(self, proposal: "Proposal") -> Detection | None:
        if not self._harness:
            return proposal.untried_detection()
        if not self._detection and self.uses_saved_detection:
            self._detection = self._load(proposal)
        return self._detection

    def _load(self, proposal: "Proposal") -> Detection | None:
        # The file only saves time, so a damaged one is replaced.
        with contextlib.suppress(InputError):
            saved = decode_json(read_text(self._path, MEGABYTE), _SavedDetection, self._path)
            is_suggested = not saved.reply_format or proposal.explains(validate_format(saved.reply_format))
            if proposal.fingerprint in saved.fingerprints and is_suggested:
                return Detection(saved.reply_format, saved.notices)
        return None

    def run_trials(self, case: Case, face: Face, deadline: float) -> None:
        from simdesk.runner.format_trials import run_trials

        assert self._harness
        self.result = run_trials(self._harness, case, self, face, deadline)
        self._detection = found = self.result.detection
        if self.result.is_complete:
            saved = _SavedDetection(
                fingerprints=self.result.fingerprints, reply_format=found.format, notices=found.notices
            )
            write_output(self._path, DETECTION, [msgspec.json.format(msgspec.json.encode(saved)), b"\n"])


class DetectingHarness:
    """Wraps a harness so that its episodes share one `FormatMemory`, and what is known of its device."""

    def __init__(self, harness: Harness, options: Options, name: str = "") -> None:
        self._harness = harness
        self.takes_messages, self.takes_stops = harness.takes_messages, harness.takes_stops
        self.formats = FormatMemory(options, harness, name)
        self.routes: set[str] = set()
        """The ways in which the harness has reached the desktop in its latest episode."""
        self.skips_unsuited = False
        """Whether to skip the scenarios that are for another device than the one that the harness drives."""
        self._face: Face | None = "browser" if "{cdp}" in " ".join(options.command or ()) else None

    def __call__(self, simulation: Simulation, launch: Launch | None = None) -> Ending:
        simulation.formats.source, self.routes = self.formats, simulation.routes
        simulation.may_skip = self.skips_unsuited
        reason = "" if self._face is None else why_unsuited(simulation.case.scenario, self._face)
        if self.skips_unsuited and reason:
            return Ending("skipped", reason)
        ending = self._harness(simulation, launch)
        if simulation.trace.face or simulation.desktop_ever_used():
            self._face = simulation.trace.face
        return ending
