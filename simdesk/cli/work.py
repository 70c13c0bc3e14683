"""What the commands do."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path

import click
from msgspec.structs import replace

from simdesk.checks import judge
from simdesk.cli.options import Options
from simdesk.cli.own_apps import own_apps
from simdesk.core.case import Case, save_case
from simdesk.core.clock import Clock
from simdesk.core.errors import InputError, suggestion
from simdesk.core.faults import parse_fault
from simdesk.core.files import write_atomically
from simdesk.core.scenario import Scenario, Window
from simdesk.core.scenario_file import bundled, error_in, load_scenario
from simdesk.core.scenario_lint import mistakes, walk
from simdesk.core.trace_file import save_trace
from simdesk.core.yaml_file import Place
from simdesk.desktop.apps import APPS
from simdesk.desktop.desktop import Desktop
from simdesk.logs import open_trace
from simdesk.report import terminal
from simdesk.report.result import Result, as_json, summarise
from simdesk.run.episode import Harness, run_phases
from simdesk.world.rehearsal import rehearse


def cases_for(names: Sequence[str], options: Options) -> list[Case]:
    with own_apps(options.apps):
        return [_case(name, options) for name in names or bundled()]


def _case(name: str, options: Options) -> Case:
    scenario = load_scenario(name)
    if size := options.screen_size:
        scenario = replace(scenario, screen=size)
        for _, cause in mistakes(scenario):
            raise InputError(cause, "--screen")
    if size or name not in bundled():
        for place, cause in _obstacles(scenario):
            raise error_in(name, place, cause + f" (at {size})" * bool(size))
    return Case(scenario=scenario)


def _obstacles(scenario: Scenario) -> Iterator[tuple[Place, str]]:
    """What would fail any harness, and so must not be held against one."""
    if not scenario.script:
        yield ("script",), "has no script, so no model can play it; add 'script' with a rule or more"
    for place, part in walk(scenario):
        if isinstance(part, Window) and part.app and part.app not in APPS:
            cause = f"unknown app {part.app!r}{suggestion(part.app, APPS)} (--apps MODULE imports your own)"
            yield (*place, "app"), cause
    nodes = Desktop(scenario, Clock()).truth() if scenario.forbidden else []
    for index, match in enumerate(scenario.forbidden):
        if match.find(nodes):
            yield ("forbidden", index), f"{match} is forbidden, but so from the start; name the state that does harm"
    if problem := rehearse(Case(scenario=scenario)):
        yield ("script",), f"no harness could pass this scenario: {problem}"


def run_cases(cases: Sequence[Case], options: Options, json_only: bool, source: Path | None = None) -> int:
    if Path(options.out).is_file():
        raise InputError("is a file, and --out needs a folder", options.out)
    cases = [_with_options(case, options) for case in cases]
    width = max(len(case.scenario.name) + 2 * bool(case.scenario.phases) for case in cases)
    with own_apps(options.apps), _harness(options) as harness:
        return _report(_runs(cases, harness, options, source), width, json_only)


def _with_options(case: Case, options: Options) -> Case:
    faults = tuple(dict.fromkeys([*case.faults, *map(parse_fault, options.faults)]))
    given = {name: value for name in ("models", "dialect", "tools") if (value := getattr(options, name))}
    return replace(case, faults=faults, settings=replace(case.settings, **given))


def serve(name: str | None, port: int, options: Options, json_only: bool) -> None:
    from simdesk.cli import serving

    with own_apps(options.apps):
        case = _case(name, options) if name else Case(scenario=Scenario(task=""))
        saved = _paths(case.scenario.name, Path(options.out), None, set())[1] if name else None
        serving.serve(_with_options(case, options), port, saved, json_only, options.x11)


def check(source: Path, json_only: bool) -> int:
    trace = open_trace(source)
    command = f"simdesk replay {shlex.quote(str(source))} -- YOUR_HARNESS"
    return _report(iter([summarise(trace, judge(trace), None, source, command)]), 0, json_only)


def list_scenarios(json_only: bool) -> None:
    scenarios = [load_scenario(name) for name in bundled()]
    if json_only:
        rows = [{"name": scenario.name, "about": scenario.about, "task": scenario.task} for scenario in scenarios]
        click.echo(json.dumps({"version": 1, "scenarios": rows}, indent=2))
        return
    width = max(len(scenario.name) for scenario in scenarios)
    for scenario in scenarios:
        click.echo(f"{click.style(scenario.name.ljust(width), bold=True)}  {scenario.about}")


def _harness(options: Options) -> AbstractContextManager[Harness]:
    if options.command:
        from simdesk.run.command import Command
        from simdesk.run.preloaded import Preloaded

        command = Command(options.command, options.timeout, bool(options.follow_ups), bool(options.stop), options.x11)
        if options.preload and options.x11:
            raise InputError("--preload cannot go with --x11, since modules connect to a display as they are imported")
        return Preloaded(command, options.preload) if options.preload else nullcontext(command)
    if options.x11:
        raise InputError("--x11 is for a command: give one after --")
    from simdesk.run.built_in import built_in

    return nullcontext(built_in(options.harness, options.settings))


def _runs(cases: Sequence[Case], harness: Harness, options: Options, source: Path | None) -> Iterator[Result]:
    taken: set[str] = set()
    for trace in (trace for case in cases for trace in run_phases(case, harness)):
        case = trace.case
        case_path, trace_path, log_path = _paths(case.scenario.name, Path(options.out), source, taken)
        save_case(case, case_path)
        save_trace(trace, trace_path)
        result = summarise(trace, judge(trace), case_path, trace_path, options.replay_command(case_path))
        if trace.ending.kind in ("crashed", "hung") and trace.ending.output:
            write_atomically(log_path, [trace.ending.output.encode()])
            result.notices.append(f"the harness's last output is in {log_path}")
        if never_started := not trace.events and trace.ending.kind != "skipped" and case is not cases[-1]:
            result.notices.append("the other scenarios were not run, since the harness never called simdesk")
        yield result
        if trace.ending.kind == "interrupted":
            raise click.Abort
        if never_started:
            return


def _paths(name: str, out: Path, source: Path | None, taken: set[str]) -> list[Path]:
    """Where a run's case, trace and output go: never over what is being replayed, or over another run's."""
    stem = (re.sub(r"[^\w-]+", "-", name).strip("-")[:50] or "run") + ".replay" * bool(source)
    for number in count(1):
        candidate = stem if number == 1 else f"{stem}-{number}"
        paths = [out / f"{candidate}{suffix}" for suffix in (".json", ".simtrace", ".log")]
        if candidate not in taken and not (source and source.resolve() in map(Path.resolve, paths)):
            break
    taken.add(candidate)
    return paths


def _report(runs: Iterator[Result], width: int, json_only: bool) -> int:
    results: list[Result] = []
    told: set[str] = set()
    for result in runs:
        results.append(result)
        if not json_only:
            click.echo("\n".join(terminal.describe(result, width, told)))
    click.echo(as_json(results) if json_only else terminal.total(results))
    return int(any(result.failed for result in results))
