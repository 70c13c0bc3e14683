"""Chooses the files in which a campaign measures the harness's branch coverage, and sums the measurements up."""

import ast
import contextlib
import glob
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from simdesk_fakes.callers import installed_package

from simdesk.report.campaign import BranchCounts, Handler
from simdesk.runner.launch import Arcs
from simdesk.simulation.call_sites import display_path

_DECISIONS = (ast.If, ast.Match, ast.Try, ast.TryStar, ast.While)
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
"""A handler of these depends on what is installed, and not on the case."""


def measured_patterns(own_files: Collection[str]) -> tuple[str, ...]:
    """Returns coverage.py's patterns for the harness: the packages that hold these files, or else their folders.

    Measuring slows a harness down, so there are none for a script that only launches a library and decides nothing.
    """
    if not any(isinstance(node, _DECISIONS) for path in own_files for node in ast.walk(_parsed(path))):
        return ()
    patterns = set()
    for path in map(Path, own_files):
        packages = [folder for folder in path.parents if (folder / "__init__.py").exists()]
        if packages and packages[0] == path.parent:
            patterns.add(f"{glob.escape(str(packages[-1]))}/**/*.py")
        elif path.suffix == ".py" and not installed_package(str(path)):
            patterns.add(f"{glob.escape(str(path.parent))}/*.py")
        else:
            patterns.add(glob.escape(str(path)))
    return tuple(sorted(patterns))


def count_branches(arcs: Arcs) -> BranchCounts:
    """Counts the branches of the files in which any code ran."""
    import coverage

    measurement = coverage.Coverage(data_file=None, branch=True, config_file=False)
    measurement.get_data().add_arcs(arcs)
    counts = BranchCounts()
    for path in arcs:
        # The file may be on another machine, or written for a newer Python.
        with contextlib.suppress(coverage.CoverageException, OSError), warnings.catch_warnings(action="ignore"):
            for exits, taken in measurement.branch_stats(path).values():
                counts.total += exits
                counts.taken += taken
    return counts


def unreached_handlers(arcs: Arcs) -> list[Handler]:
    """Returns the `except` clauses that no run entered. Those whose `try` did run come first."""
    found = [
        entry for path in sorted(arcs) for entry in _unreached_in(path, {line for arc in arcs[path] for line in arc})
    ]
    return [handler for _, handler in sorted(found, key=lambda entry: not entry[0])]


def _parsed(path: str) -> ast.Module:
    """Returns an empty module for a file that is on another machine, or is written for a newer Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(Path(path).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


def _unreached_in(path: str, executed_lines: set[int]) -> Iterator[tuple[bool, Handler]]:
    """Yields each handler of a file that was not entered, with whether its `try` ran."""
    module = _parsed(path)

    def has_run(statements: list[ast.stmt]) -> bool:
        return not executed_lines.isdisjoint(range(statements[0].lineno, (statements[-1].end_lineno or 0) + 1))

    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    in_functions = {node for function in functions for node in ast.walk(function)}
    statements = [node for node in ast.walk(module) if isinstance(node, ast.Try | ast.TryStar)]
    for statement in sorted(statements, key=lambda node: node.lineno):
        # A statement outside any function may have run in the fork server, where nothing is measured.
        if statement not in in_functions and not has_run(statement.body):
            continue
        for handler in statement.handlers:
            caught = ast.unparse(handler.type) if handler.type else ""
            if not has_run(handler.body) and caught not in _IMPORT_ERRORS:
                yield (
                    has_run(statement.body),
                    Handler(f"{display_path(path)}:{handler.lineno}", f"except {caught}".strip()),
                )
