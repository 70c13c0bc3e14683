"""Turns `Options` into what a run needs: the adjusted case, the harness, and the policy for judging the result."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from pathlib import Path

from msgspec.structs import replace

from simdesk.checks.baseline import load_baseline
from simdesk.checks.judging import Policy
from simdesk.core.errors import InputError
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.runner.episode import Harness, HarnessInFolder, TrustedHarness
from simdesk.runner.format_memory import DetectingHarness
from simdesk.runner.options import Options, is_built_in_name
from simdesk.runner.user_modules import import_function, using_user_modules


def apply_options(case: Case, options: Options) -> Case:
    """Returns `case` with the faults and the settings that the options give."""
    names = ("models", "dialect", "tools", "budget", "format", "roles")
    overrides = {name: value for name in names if (value := getattr(options, name))}
    case = case.with_more_faults(map(parse_fault, options.faults))
    return replace(case, settings=replace(case.settings, **overrides))


@contextmanager
def open_policy(options: Options) -> Iterator[Policy]:
    """Imports the user's apps and checks for use within the block. Yields the ignored checks and the baseline."""
    with using_user_modules(options):
        baseline = Path(options.baseline)
        # The default baseline is optional, and --accept creates a missing one.
        must_exist = not options.has_default_baseline and not options.accept
        yield Policy(options.ignore, load_baseline(baseline) if must_exist or baseline.exists() else ())


@contextmanager
def open_harness(options: Options) -> Iterator[DetectingHarness]:
    """Yields the harness that the options select, and releases its resources when the block ends."""
    folder = options.folder_for(options.harness_setting)
    with ExitStack() as stack:
        with chdir(folder):
            harness = stack.enter_context(_build_harness(options))
        if folder != Path.cwd():
            harness = HarnessInFolder(harness, folder)
        yield DetectingHarness(TrustedHarness(harness) if options.trust else harness, options)


@contextmanager
def _build_harness(options: Options) -> Iterator[Harness]:
    """Builds a command, function or built-in harness. Each one's module is slow to import, so it is imported on use."""
    if options.command:
        from simdesk.runner.command import CommandHarness, CommandSession

        if options.preload and options.x11:
            raise InputError("--preload cannot go with --x11, since modules connect to a display as they are imported")
        takes_messages, takes_stops = bool(options.follow_ups), bool(options.stop)
        command = CommandHarness(
            options.command, options.timeout, takes_messages, takes_stops, options.x11, options.preload
        )
        with CommandSession(command) as session:
            yield session
    elif options.x11:
        raise InputError("--x11 is for a command: give one after --")
    elif not is_built_in_name(options.harness):
        from simdesk.runner.import_limit import import_limit
        from simdesk.runner.sim import importing_harness, open_function_harness

        with importing_harness(), redirect_stdout(sys.stderr), import_limit(options.timeout, options.harness):
            function = import_function(options.harness, Path.cwd())
        with open_function_harness(function, options.timeout, quiet=True) as harness:
            yield harness
    else:
        from simdesk.runner.built_in import built_in_harness

        yield built_in_harness(options.harness, options.settings)
