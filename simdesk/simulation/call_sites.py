"""Keeps the harness's call stack for each event of an episode, and picks the lines of each that a report should name.

A stack has one frame for each package, as `simdesk_fakes.callers` describes. Its *source* is the outermost: the line in
the user's own files, or in the installed package that was started. Its *library source* is the innermost, if the source
only called a framework that did the work. An input also gets its *caller*, if its source is a helper that several lines
call, such as one that runs any shell command.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from simdesk_fakes.callers import CALLER

from simdesk.core.llm.exchange import Exchange
from simdesk.core.text import escape_surrogates
from simdesk.core.trace.events import Ending, Event, InputEvent, ScreenshotEvent

if TYPE_CHECKING:
    from simdesk_fakes.callers import Frame

_EVENTS_WITH_SOURCE = (Exchange, InputEvent, ScreenshotEvent)


class CallSites:
    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self._stacks: dict[int, list[Frame]] = {}
        """Maps the position of an event to its call stack. An event keeps its position once its call has returned."""
        self.ending_stack: list[Frame] = []
        """Where the harness crashed, exited or hung, if that is known."""

    @contextlib.contextmanager
    def called_from(self, stack: "list[Frame]") -> Iterator[None]:
        """Attributes the events that are recorded within the block to `stack`."""
        first = len(self._events)
        try:
            yield
        finally:
            for position in range(first, len(self._events)):
                if stack and isinstance(self._events[position], _EVENTS_WITH_SOURCE):
                    self._stacks[position] = stack

    def add_sources(self, ending: Ending) -> Ending:
        """Sets `source` and `library_source` on the events, and returns `ending` with its own."""
        folder = Path.cwd() if self._stacks or self.ending_stack else None

        def place(frame: "Frame") -> str:
            _, path, line = frame
            return f"{display_path(path, folder)}:{line}"

        def sources(stack: "list[Frame]") -> dict[str, str]:
            stack = _without_caller(stack)
            return {"source": place(stack[-1]), "library_source": place(stack[0]) if len(stack) > 1 else ""}

        callers: dict[Frame, set[Frame]] = defaultdict(set)
        for stack in self._stacks.values():
            callers[_without_caller(stack)[-1]].add(stack[-1])
        for position, stack in self._stacks.items():
            event, source = replace(self._events[position], **sources(stack)), _without_caller(stack)[-1]
            if isinstance(event, InputEvent) and stack[-1] != source and len(callers[source]) > 1:
                event = replace(event, caller=place(stack[-1]))
            self._events[position] = event
        has_place = self.ending_stack and ending.kind in ("crashed", "hung", "finished")
        return replace(ending, **sources(self.ending_stack)) if has_place else ending

    def harness_files(self) -> set[str]:
        """Returns the files that hold the events' sources."""
        return {_without_caller(stack)[-1][1] for stack in self._stacks.values()}


def _without_caller(stack: "list[Frame]") -> "list[Frame]":
    return stack[:-1] if len(stack) > 1 and stack[-1][0] == CALLER else stack


def display_path(path: str, folder: Path | None = None) -> str:
    """Returns an absolute path as reports show it: relative to `folder`, by default the current one, if inside that."""
    return escape_surrogates(path.removeprefix(f"{folder or Path.cwd()}{os.sep}"))
