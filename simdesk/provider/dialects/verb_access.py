"""Gives access to the verbs of any dialect that has them, whether its calls are JSON or are written in the text."""

from collections.abc import Sequence
from dataclasses import replace

from simdesk.provider.dialects.dialect import Dialect
from simdesk.provider.dialects.json_tools import JsonToolDialect
from simdesk.provider.dialects.qwen import QwenXmlDialect
from simdesk.provider.dialects.verbs import Verb


def verbs_of(dialect: Dialect | None) -> Sequence[Verb]:
    """Return the dialect's verbs. A dialect of programs has none."""
    if isinstance(dialect, QwenXmlDialect):
        return dialect.json_dialect.verbs
    return dialect.verbs if isinstance(dialect, JsonToolDialect) else ()


def with_verbs(dialect: Dialect | None, verbs: Sequence[Verb]) -> Dialect | None:
    """Return a copy of the dialect that offers only these verbs, or None if it is of a kind without verbs."""
    if isinstance(dialect, QwenXmlDialect):
        return replace(dialect, json_dialect=replace(dialect.json_dialect, verbs=verbs))
    return replace(dialect, verbs=verbs) if isinstance(dialect, JsonToolDialect) else None
