"""Makes mutants of a harness's functions with Cosmic Ray's operators, and divides them into seeded samples."""

import ast
import marshal
import random
import types
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.provider import OperatorProvider

PARTS = 8
"""The places are divided into this many parts, which share none."""
_OPERATORS = {name: OperatorProvider()[name]() for name in OperatorProvider() if not name.startswith("Variable")}
"""The two operators on variables are left out, since they must be told which variables to use."""
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Mutant(NamedTuple):
    path: Path
    function: str
    """The qualified name."""
    line: int
    column: int
    operator: str
    occurrence: int
    """Which of the operator's matches in the function is changed."""

    def __str__(self):
        return f"{self.path.parent.name}/{self.path.name}:{self.line}:{self.column} {self.operator}"

    @property
    def function_lines(self):
        node = _functions_in(self.path)[self.function]
        return range(node.lineno, node.end_lineno + 1)

    @property
    def statement_lines(self):
        """The lines from the start of the mutated statement to the mutation. One of them runs if the mutation does."""
        statements = (node for node in ast.walk(_functions_in(self.path)[self.function]) if isinstance(node, ast.stmt))
        start = max(node.lineno for node in statements if node.lineno <= self.line <= node.end_lineno)
        return range(start, self.line + 1)

    def source(self):
        """Returns a copy of the whole file with the mutation."""
        lines, span = self.path.read_text().splitlines(keepends=True), self.function_lines
        mutated = mutate_code(_function_text(self.path, self.function), _OPERATORS[self.operator], self.occurrence)
        return "".join([*lines[: span.start - 1], mutated.removeprefix(_INDENTING_LINE), *lines[span.stop - 1 :]])

    def compiled_function(self):
        """Raises `SyntaxError` if the operator has taken the `*` of an unpacking for arithmetic."""
        with warnings.catch_warnings(action="ignore"):
            code = compile(self.source(), self.path, "exec", dont_inherit=True)
        for name in self.function.split("."):
            code = next(
                inner for inner in code.co_consts if isinstance(inner, types.CodeType) and inner.co_name == name
            )
        return marshal.dumps(code)


_INDENTING_LINE = "if mutated:\n"
"""This line goes before a method, so that its text can be parsed alone."""


@cache
def _functions_in(path):
    """Returns the file's functions and methods, by qualified name."""
    module = ast.parse(path.read_text())
    found = {node.name: node for node in module.body if isinstance(node, _FUNCTIONS)}
    for owner in (node for node in module.body if isinstance(node, ast.ClassDef)):
        found |= {f"{owner.name}.{node.name}": node for node in owner.body if isinstance(node, _FUNCTIONS)}
    return found


def _function_text(path, function):
    node = _functions_in(path)[function]
    text = "".join(path.read_text().splitlines(keepends=True)[node.lineno - 1 : node.end_lineno])
    return _INDENTING_LINE + text if node.col_offset else text


def _mutants_of(path, function):
    """Yields every mutant of the function's body."""
    node = _functions_in(path)[function]
    first_line = node.lineno - 1 if node.col_offset else node.lineno
    nodes = [*ast_nodes(get_ast(_function_text(path, function)))]
    for name, operator in _OPERATORS.items():
        positions = (start for each in nodes for start, _ in operator.mutation_positions(each))
        for occurrence, (line, column) in enumerate(positions):
            if (line := first_line + line - 1) >= node.body[0].lineno:
                yield Mutant(path, function, line, column, name, occurrence)


def sample(subject, parts):
    """Returns one mutant for each place in these parts. Otherwise a `+` would count 11 times, and a `break` once."""
    places = defaultdict(list)
    for file, names in subject.functions.items():
        path = subject.path_of(file)
        for function in _functions_in(path):
            if {function, function.rpartition(".")[2]} & set(names.split()):
                for mutant in _mutants_of(path, function):
                    places[path, mutant.line, mutant.column].append(mutant)
    generator = random.Random(0)
    chosen = [generator.choice(mutants) for mutants in places.values()]
    generator.shuffle(chosen)
    return sorted(mutant for index, mutant in enumerate(chosen) if index % PARTS in parts)
