"""Defines how a harness is to be started for one run, and what is learnt about its process in that run.

A *shortcut* makes a run faster, and should change nothing else. For Python there are three: forking a process that has
imported the harness's modules already, answering the stand-in programs inside the harness's process, and keeping
Pillow's results from case to case. For Node there is one.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

Observation = Literal["", "resources", "imports"]
Arcs = dict[str, set[tuple[int, int]]]
"""The jumps from one line to another that have been taken, by file, as coverage.py records them."""


class HarnessProcess(NamedTuple):
    """The Python process that did a command's work in an observed run."""

    program: list[str]
    """Identifies the process among the others that the command starts. See `Invocation.program`."""
    is_started_directly: bool
    """Whether the command does nothing but start this process, so that a fork may take the whole command's place."""
    has_own_modules: bool
    uses_pillow: bool
    observation: str
    """What `import_observer` has reported, as JSON. It is large, and needed only to start a fork server."""


@dataclass
class ProcessReport:
    """What a run has shown of the harness's process, beside the trace."""

    process: HarnessProcess | None = None
    uses_node: bool = False
    own_files: set[str] = field(default_factory=set)
    """The files that are known to hold the harness's own code."""
    resources: set[str] = field(default_factory=set)
    """The files and ports that two copies of the harness would compete for, if their names were the same."""
    arcs: Arcs = field(default_factory=lambda: defaultdict(set))
    has_overlapping_programs: bool = False
    """Whether stand-ins that were answered in the process would have run beside the harness's next steps."""
    fork_failure: str = ""
    """Why the run used a new process, although it was to use a fork."""


@dataclass(frozen=True)
class Launch:
    """The settings of one run. The defaults start the harness as its user would, and only watch it from outside."""

    observe: Observation = ""
    """Whether to fill the report's `resources`, or those and its `process`."""
    process: HarnessProcess | None = None
    """For a command, the process to which the next five fields apply."""
    preload: Literal["", "installed", "all"] = ""
    """Whether to use a fork that has imported the installed modules that are safe to import ahead, or all such."""
    inline_programs: bool = False
    pillow_cache: bool = False
    lock_file: str = ""
    """A file that the process locks for as long as it has any effect on others. It excludes all the shortcuts."""
    measured_files: tuple[str, ...] = ()
    """The patterns of the files in which to record the report's `arcs`."""
    node_start: bool = False
    """Whether to have Node do less work as it starts."""
    deadline: float = math.inf
    """The real Unix time at which the run is cut off."""
    report: ProcessReport = field(default_factory=ProcessReport, compare=False)
    """The run fills this."""

    @property
    def has_shortcuts(self) -> bool:
        return bool(self.shortcut_names)

    @property
    def shortcut_names(self) -> list[str]:
        used = {
            "forks": self.preload,
            "stand-ins in process": self.inline_programs,
            "Pillow cache": self.pillow_cache,
            "fast start of Node": self.node_start,
        }
        return [name for name, is_used in used.items() if is_used]

    def without_shortcuts(self) -> "Launch":
        return replace(self, preload="", inline_programs=False, pillow_cache=False, node_start=False)
