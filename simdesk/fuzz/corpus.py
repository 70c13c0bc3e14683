"""Loads and saves a corpus: what earlier campaigns on one harness have run and found, for the next one to build on.

A corpus names no scenario file and holds no recording. Each of its cases is a variant of one that the campaign has.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import xxhash
from msgspec import Meta, Struct
from msgspec.structs import replace

from simdesk.core.computer.geometry import Size
from simdesk.core.errors import InputError
from simdesk.core.io.files import MEGABYTE, decode_json, read_text, require_version
from simdesk.core.io.output_kinds import CORPUS
from simdesk.core.io.outputs import available_path, first_available, is_folder_available, write_output
from simdesk.core.scenario.case import Case, validate_case
from simdesk.core.scenario.faults import Detour, Fault
from simdesk.core.scenario.file import bundled
from simdesk.core.scenario.spec import Seconds
from simdesk.fuzz.survey import Survey
from simdesk.runner.cases import scenario_case
from simdesk.runner.inbox import inbox_from_name
from simdesk.runner.options import Options

FORMAT = "simdesk-corpus"
VERSION = 1
MAX_BYTES = 50 * MEGABYTE


class CaseVariant(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A case, described by the few things in which a campaign's cases differ."""

    scenario: str
    """The name of the scenario of one of the user's cases, or else of a bundled or an inbox scenario."""
    screen: Size
    scale: Annotated[float, Meta(ge=1, le=4)]
    model_seconds: Seconds
    faults: tuple[Fault, ...] = ()
    detours: tuple[Detour, ...] = ()

    @classmethod
    def of(cls, case: Case) -> "CaseVariant":
        scenario = case.scenario
        # A later phase of a scenario is named `NAME#NUMBER`, and is reached by running the first.
        name = scenario.name.partition("#")[0]
        return cls(name, scenario.screen, scenario.scale, case.settings.model_seconds, case.faults, case.detours)

    @property
    def key(self) -> str:
        return xxhash.xxh32_hexdigest(msgspec.json.encode(self))

    def case(self, bases: Sequence[Case]) -> Case | None:
        """Returns the case, or None if its scenario is not among `bases`, the user's cases, and is not simdesk's."""
        base = next((base for base in bases if CaseVariant.of(base).scenario == self.scenario), None)
        if not base and (self.scenario in bundled() or inbox_from_name(self.scenario)):
            base = scenario_case(self.scenario)
        if not base:
            return None
        scenario = replace(base.scenario, screen=self.screen, scale=self.scale)
        settings = replace(base.settings, model_seconds=self.model_seconds)
        return replace(base, scenario=scenario, settings=settings, faults=self.faults, detours=self.detours)


class KeptCase(Struct, forbid_unknown_fields=True):
    """A case that was the first to reach some branch of the harness."""

    variant: CaseVariant
    variations: Annotated[int, Meta(ge=0)] = 0
    """How many variations of it have been run."""


class Corpus(Struct, kw_only=True, forbid_unknown_fields=True):
    format: str = FORMAT
    version: int = VERSION
    fingerprint: str = ""
    """The harness's `Fingerprint` when this was saved, or "" if its code is not known."""
    failures: list[CaseVariant] = []
    """A case for each defect that failed a check."""
    warnings: list[CaseVariant] = []
    swept: list[str] = []
    """The `CaseVariant.key` of each case of the sweep that has been run."""
    survey: Survey = msgspec.field(default_factory=Survey)
    pairs: list[str] = []
    """The name of each pair that those cases have covered."""
    drawn: dict[int, Annotated[int, Meta(ge=0)]] = {}
    """For each seed, how many random cases have been run."""
    kept: list[KeptCase] = []
    arcs: dict[str, list[tuple[int, int]]] = {}
    """The jumps from one line to another that the harness has taken, by file."""


def corpus_path(out: Path, options: Options, bases: Sequence[Case]) -> Path:
    """Returns the corpus's file in the folder `out`. Campaigns share one only if they would choose the same cases."""
    harness = [options.command, options.harness, options.settings]
    case_settings = [options.faults, options.screen, options.follow_ups, options.stop, options.dialect, options.x11]
    key = ascii([harness, case_settings, [base.scenario.name for base in bases]])
    folder = first_available(out / "corpus", is_folder_available)
    return available_path(folder / f"{xxhash.xxh32_hexdigest(key.encode())}.json", CORPUS)


def load_corpus(path: Path, bases: Sequence[Case]) -> Corpus:
    """Returns the corpus at `path`, or an empty one if there is no such file."""
    if not path.exists() or not path.stat().st_size:
        return Corpus()
    text = read_text(path, MAX_BYTES)
    require_version(text, FORMAT, VERSION, path)
    corpus = decode_json(text, Corpus, path)
    for variant in [*corpus.failures, *corpus.warnings, *(kept.variant for kept in corpus.kept)]:
        if not (case := variant.case(bases)):
            raise InputError(f"there is no scenario {variant.scenario!r}; delete this file to start over", path)
        validate_case(case, path)
    return corpus


def save_corpus(corpus: Corpus, path: Path) -> None:
    write_output(path, CORPUS, [msgspec.json.encode(corpus), b"\n"])
