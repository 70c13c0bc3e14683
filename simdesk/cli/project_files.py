"""Writes the files that `simdesk init` adds to a project: its settings, a test and a workflow."""

import re
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from simdesk.core.errors import InputError
from simdesk.core.io.files import MEGABYTE, read_text
from simdesk.core.io.output_kinds import OutputKind, never_replaced_kind
from simdesk.core.io.outputs import write_output
from simdesk.core.llm.reply_format import ReplyFormat

_ANY_START = re.compile(b"")
TEST_FILE, WORKFLOW_FILE = Path("tests/test_simdesk.py"), Path(".github/workflows/simdesk.yml")
_NEW_FILES = {
    TEST_FILE: '''"""Tests the harness that [tool.simdesk] names, on simdesk's desktop and model."""


def test_the_harness_fills_in_a_form(simdesk):
    simdesk.run(source="SCENARIO")


def test_the_harness_survives_faults(simdesk):
    simdesk.fuzz(examples=50)
''',
    WORKFLOW_FILE: """name: simdesk
on: [push, pull_request]
jobs:
  harness:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: pip install -r requirements-dev.txt  # Your harness, and simdesk.
      - run: simdesk run --junit simdesk-out/run.xml
      - run: simdesk fuzz --time 120 --junit simdesk-out/fuzz.xml
      - uses: actions/upload-artifact@v4
        if: failure()
        with: {name: simdesk, path: simdesk-out}
""",
}


def write_new_file(folder: Path, file: Path, scenario: str) -> None:
    """`scenario` is a form that suits the harness."""
    content = _NEW_FILES[file].replace("SCENARIO", scenario)
    write_output(folder / file, never_replaced_kind(file.name), [content.encode()])


def format_table(declaration: ReplyFormat) -> dict[str, Any]:
    table: dict[str, Any] = msgspec.to_builtins(declaration)
    # TOML has a table's own keys before its subtables.
    return dict(sorted(table.items(), key=lambda item: isinstance(item[1], dict)))


def format_as_toml(declaration: ReplyFormat) -> str:
    return tomlkit.dumps({"tool": {"simdesk": {"format": _with_literal_strings(format_table(declaration))}}})


def _with_literal_strings(value: Any) -> Any:
    """Puts a text with double quotes, such as a JSON template, in single ones, so that it needs no escapes."""
    if isinstance(value, dict):
        return {key: _with_literal_strings(member) for key, member in value.items()}
    is_plain = isinstance(value, str) and '"' in value and "'" not in value and value.isprintable()
    return tomlkit.string(value, literal=True) if is_plain else value


def write_settings(file: Path, settings: dict[str, Any], removed: list[str]) -> None:
    """Sets these keys of `[tool.simdesk]`, and leaves all else in the file as it is, comments included."""
    text = read_text(file, MEGABYTE) if file.exists() else ""
    original = file.read_bytes() if file.exists() else b""
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        table = document.setdefault("tool", tomlkit.table(is_super_table=True)).setdefault("simdesk", tomlkit.table())
        for key in [*removed, *(key.replace("-", "_") for key in settings if "-" in key)]:
            table.pop(key, None)
        table.update(_with_literal_strings(settings))
        written = tomlkit.dumps(document)
        tomlkit.parse(written)
    except (TOMLKitError, ValueError, AttributeError) as error:
        raise InputError(f"[tool.simdesk] cannot be added to it: {error}", file) from None
    mark = "\ufeff" if original.startswith("\ufeff".encode()) else ""
    written = mark + (written.replace("\n", "\r\n") if b"\r\n" in original else written)
    write_output(file, OutputKind(file.name, _ANY_START), [written.encode()])
