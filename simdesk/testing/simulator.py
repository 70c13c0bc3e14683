"""Defines `Simulator`, the object that pytest's `simdesk` fixture returns.

Tests call `start`, `run` and `fuzz`. `pytest_plugin` calls the other public methods, to clean up after each test.
"""

import contextlib
import dataclasses
import inspect
import warnings
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import pytest
from click import unstyle
from msgspec.structs import replace

from simdesk.checks.judging import Policy
from simdesk.core.errors import InputError
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import Fault, parse_fault
from simdesk.core.scenario.file import bundled
from simdesk.core.trace.events import Trace
from simdesk.fuzz.campaign import Campaign
from simdesk.fuzz.case_runner import CaseRunner
from simdesk.fuzz.executors import JobExecutor, in_process_executor, open_executor
from simdesk.fuzz.findings import FindingStore
from simdesk.fuzz.time_budget import TimeBudget
from simdesk.report.campaign import finding_lines, not_tested_lines, summary_lines
from simdesk.report.terminal import advice_line, harness_line
from simdesk.runner.archive import Archive
from simdesk.runner.cases import case_from_source, scenario_case
from simdesk.runner.episode import Harness, run_phases
from simdesk.runner.format_memory import DetectingHarness, FormatMemory
from simdesk.runner.from_options import apply_options, open_harness, open_policy
from simdesk.runner.options import Options
from simdesk.runner.sim import Sim, open_function_harness
from simdesk.runner.sources import using_sources
from simdesk.runner.watchdog import is_episode_over
from simdesk.testing.episode import TEST_ERRORS, Episode, as_iterable, assert_sound, case_path

Source = str | PathLike[str] | Case
"""A bundled scenario's name, the path of a scenario, case, trace or log, or a case itself."""

_bundled_case = lru_cache(scenario_case)


class _ProjectSettings(NamedTuple):
    """The `[tool.simdesk]` settings that apply to the tests in one folder."""

    folder: Path
    """The folder in which the search for the settings began."""
    options: Options
    policy: Policy


class Simulator:
    """Runs harnesses in simulations for the tests of one pytest session. At most one episode is open at a time."""

    def __init__(self, root: Path, current_test: Callable[[], pytest.Item]) -> None:
        """`root` is pytest's root folder, and `current_test` returns the test that is running."""
        self._root = root
        self._current_test = current_test
        self._projects: dict[Path, _ProjectSettings] = {}
        self._episode: Episode | None = None
        self._started_episodes: list[Episode] = []
        """The episodes of the current test that may still have to be judged."""

    @property
    def _project(self) -> _ProjectSettings:
        """The settings nearest to the current test's file, found as ruff finds a file's settings."""
        path = self._current_test().path
        folder = path.parent if path.is_relative_to(self._root) else self._root
        if folder not in self._projects:
            with contextlib.chdir(self._root):
                options = Options.load({}, None, folder)
                with open_policy(options) as policy:
                    self._projects[folder] = _ProjectSettings(folder, options, policy)
        return self._projects[folder]

    @property
    def _options(self) -> Options:
        return self._project.options

    def start(
        self,
        source: Source = "expense-form",
        *,
        faults: Iterable[str | Fault] = (),
        ignore: Iterable[str] = (),
        budget: Mapping[str, float] | None = None,
    ) -> Episode:
        """Starts an episode. Until it is judged, the SDKs and the desktop tools in this process reach simdesk."""
        self.close()
        with using_sources([source]) as inputs:
            case = self._build_case(source, faults, budget)
        self._episode = Episode(
            case,
            self._policy_ignoring(ignore),
            self._case_path(),
            self._options.trust,
            inputs,
            self._options.timeout,
            FormatMemory(self._options, None),
        )
        unjudged = [episode for episode in self._started_episodes if not episode.was_judged]
        self._started_episodes = [*unjudged, self._episode]
        return self._episode

    def run(
        self,
        harness: Callable[[Sim], object] | None = None,
        source: Source = "expense-form",
        *,
        faults: Iterable[str | Fault] = (),
        ignore: Iterable[str] = (),
        budget: Mapping[str, float] | None = None,
    ) -> Trace:
        """Runs the harness in each phase of the scenario, asserts that no check fails, and returns the last trace.

        Without `harness`, it runs the harness that `[tool.simdesk]` names.
        """
        __tracebackhide__ = True
        with using_sources([source], self._options.command) as inputs:
            case = self._build_case(source, faults, budget)
        test_errors: list[BaseException] = []
        wrapped = _catching_test_errors(harness, test_errors) if callable(harness) else harness
        with inputs.activated(), self._open_harness(wrapped) as runnable:
            for trace in run_phases(case, runnable):
                # An episode catches the test's own errors and Ctrl-C, so they are raised again here.
                if test_errors:
                    raise test_errors[0]
                if trace.ending.kind == "interrupted":
                    raise KeyboardInterrupt
                assert_sound(trace, self._policy_ignoring(ignore), self._case_path(), self._harness_name(harness))
        return trace

    def fuzz(
        self,
        harness: Callable[[Sim], object] | None = None,
        *sources: Source,
        examples: int | None = None,
        seed: int | None = None,
        ignore: Iterable[str] = (),
    ) -> None:
        """Runs a fuzzing campaign, and asserts that it finds no failure and that it tested the harness."""
        __tracebackhide__ = True
        overrides = {key: value for key, value in (("examples", examples), ("seed", seed)) if value is not None}
        with using_sources(sources, self._options.command) as inputs:
            options = replace(self._options, ignore=self._policy_ignoring(ignore).ignore, **overrides)
            base_cases = [self._build_case(source, (), None) for source in sources]
        out, budget = self._case_path().with_suffix(""), TimeBudget(options.time)
        archive = Archive(lambda path: f"simdesk.run(harness, {str(path)!r})")
        with inputs.activated(), self._open_executor(harness, options) as executor:
            campaign = Campaign(base_cases, options, executor, out, budget)
            collector = FindingStore(campaign, out, archive)
            for _ in collector.run_campaign():
                pass
        with inputs.activated(), archive:
            failures, found_warnings, not_tested = collector.finish()
            for description in campaign.coverage.nondeterminism:
                warnings.warn(f"the harness is nondeterministic: {description}", stacklevel=2)
            untested_reports = [] if failures else not_tested
            if failures or untested_reports:
                lines = ["simdesk:", harness_line(self._harness_name(harness))]
                lines += [line for report in failures for line in finding_lines(report)]
                lines += [line for report in untested_reports for line in not_tested_lines(report)]
                lines += summary_lines(campaign.coverage, failures=len(failures), warnings=len(found_warnings))
                if untested_reports:
                    lines.append(advice_line([report.verdicts[0] for report in untested_reports]))
                raise AssertionError(unstyle("\n".join(lines)))

    @contextlib.contextmanager
    def _open_executor(self, function: Callable[[Sim], object] | None, options: Options) -> Iterator[JobExecutor]:
        """Gives a command a pool of workers. A function runs in this process, as it may share state with the test."""
        with self._open_harness(function) as harness:
            if options.command and not function:
                with open_executor(options) as executor:
                    yield executor
            else:
                yield in_process_executor(
                    CaseRunner(harness, dataclasses.replace(self._project.policy, ignore=options.ignore))
                )

    def has_unjudged_episode(self) -> bool:
        return not all(episode.was_judged for episode in self._started_episodes)

    def forget_episodes(self) -> None:
        """Stops tracking the test's episodes. A failed or skipped test needs no report of unjudged ones."""
        self._started_episodes = []

    def fail_if_episode_over(self, error: BaseException) -> None:
        """Raises an `AssertionError` with the reason, if `error` is simdesk ending the open episode in mid-test."""
        __tracebackhide__ = True
        if self._episode and self._episode.is_open and is_episode_over(error):
            self._episode.assert_sound()
            raise AssertionError(
                f"{error}, so the rest of the test did not run; use `with simdesk.start(...)`"
            ) from None

    def close(self) -> None:
        """Ends the open episode, if there is one."""
        if self._episode:
            self._episode.close()

    def clean_up_after_test(self) -> None:
        """Ends the test's episode and restores the environment. Call it once all fixtures are torn down."""
        if self._episode:
            self._episode.close()
            self._episode.restore_environment()
        self._episode = None

    def _build_case(self, source: Source, faults: Iterable[str | Fault], budget: Mapping[str, float] | None) -> Case:
        if not isinstance(source, Case):
            name, size = fspath(source), self._options.screen_size
            source = _bundled_case(name, size) if source in bundled() else case_from_source(name, self._options)
        added_faults = [parse_fault(fault) if isinstance(fault, str) else fault for fault in as_iterable(faults)]
        with contextlib.chdir(self._root):
            # The budget is passed as if by --budget, so that it is validated and merged with the project's.
            pairs = tuple(f"{key}={value}" for key, value in (budget or {}).items())
            options = Options.load({"budget": pairs}, None, self._project.folder) if pairs else self._options
        return apply_options(source.with_more_faults(added_faults), options)

    def _policy_ignoring(self, ignore: Iterable[str]) -> Policy:
        policy = self._project.policy
        return dataclasses.replace(policy, ignore=(*policy.ignore, *map(str, as_iterable(ignore))))

    def _case_path(self) -> Path:
        return case_path(self._root / self._options.out, self._current_test().nodeid)

    def _harness_name(self, function: Callable[[Sim], object] | None) -> str:
        return getattr(function, "__qualname__", repr(function)) if function else self._options.harness_name

    @contextlib.contextmanager
    def _open_harness(self, function: Callable[[Sim], object] | None) -> Iterator[Harness]:
        """Ends any open episode, and yields `function` as a harness, or else the harness of `[tool.simdesk]`."""
        self.close()
        if function and not callable(function):
            raise InputError(f"the harness comes first, and is a function of a sim, not {function!r}")
        options = replace(self._options, out=str(self._root / self._options.out))
        if function:
            with open_function_harness(function, options.timeout) as harness:
                yield DetectingHarness(harness, options, self._current_test().nodeid)
            return
        if self._options.harness_setting not in self._options.from_project:
            raise InputError("name your harness under [tool.simdesk], as `command` or `harness`", "pyproject.toml")
        with open_harness(options) as named:
            yield named


def _catching_test_errors(harness: Callable[[Sim], object], errors: list[BaseException]) -> Callable[[Sim], object]:
    """Wraps a plain or async harness so that its `TEST_ERRORS` go into `errors`, and are not judged as a crash."""

    @contextlib.contextmanager
    def catching() -> Iterator[None]:
        try:
            yield
        except TEST_ERRORS as error:
            errors.append(error)

    async def await_catching(coroutine: Awaitable[object]) -> None:
        with catching():
            await coroutine

    def run(sim: Sim) -> object:
        # Any earlier error is from a trial of the reply format, which is never judged.
        errors.clear()
        with catching():
            result = harness(sim)
            if inspect.iscoroutine(result):
                return await_catching(result)
        return None

    return run
