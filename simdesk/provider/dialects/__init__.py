"""Detects a request's dialect: the format in which its model asks for computer actions.

A dialect encodes actions as the blocks of a reply, and decodes such blocks into actions. `dialect` defines the
protocol. `anthropic`, `openai`, `gemini` and `functions` recognise tools that take JSON arguments, and share the
implementation in `json_tools`. `declared` handles any format that templates describe, such as that of `qwen`, and
`code` handles whole programs.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import msgspec

from simdesk.core.errors import InputError, suggestion
from simdesk.core.llm.conversation import Message, Request, Tool, texts_in
from simdesk.core.llm.exchange import Exchange
from simdesk.core.llm.reply_format import ReplyFormat
from simdesk.core.scenario.case import CaseSettings, ToolNames
from simdesk.provider.dialects import anthropic, code, functions, gemini, openai, qwen
from simdesk.provider.dialects.declared.coordinates import STATED, grid_named
from simdesk.provider.dialects.declared.dialect import NAME as DECLARED
from simdesk.provider.dialects.declared.dialect import DeclaredDialect, declared_dialect
from simdesk.provider.dialects.dialect import DeclaredTools, Dialect, instructions_of
from simdesk.provider.dialects.json_tools import JsonToolDialect
from simdesk.provider.dialects.name_mapping import validate_tool_names
from simdesk.provider.dialects.verbs import CoordinateGrid


class DialectFamily(Hashable, Protocol):
    """A module that recognises a group of related dialects, such as the versions of one vendor's computer tool."""

    @property
    def NAMES(self) -> tuple[str, ...]:
        """The names of the family's dialects, as `--dialect` takes them."""

    def find(self, declared: DeclaredTools, forced: str) -> Dialect | None:
        """Return the request's dialect if it is one of this family's. `forced` is the user's `--dialect`, or empty."""


_FAMILIES: list[DialectFamily] = [anthropic, openai, gemini, functions, qwen, code]
"""The first family that finds its dialect in a request is used."""
NAMES = [name for family in _FAMILIES for name in family.NAMES]


class DialectDetector:
    """Finds the dialect of a request, given the user's forced dialect and mapping of tool names."""

    def __init__(self, forced: str = "", names: ToolNames | None = None) -> None:
        if forced and forced not in NAMES:
            raise InputError(f"unknown dialect {forced!r}{suggestion(forced, NAMES)}")
        self.forced = forced
        self._names_json = msgspec.json.encode(validate_tool_names(names or ToolNames()))
        """The mapping in a form that can be part of a cache key."""
        self._families = tuple(family for family in _FAMILIES if forced in ("", *family.NAMES))

    def __call__(self, request: Request) -> Dialect | None:
        system = [
            Message("system", request.system),
            *(message for message in request.messages if message.role == "system"),
        ]
        system_text = "\n".join(texts_in(system))
        return _search(
            self._families, self.forced, self._names_json, request.api, request.model, request.tools, system_text
        )


@lru_cache(maxsize=64)
def _search(
    families: tuple[DialectFamily, ...],
    forced: str,
    names_json: bytes,
    api: str,
    model: str,
    tools: tuple[Tool, ...],
    system: str,
) -> Dialect | None:
    """Return the dialect of the first family that finds one. A dialect has no state, so runs can share it."""
    verbs = functions.find_verbs(tools, msgspec.json.decode(names_json, type=ToolNames))
    declared = DeclaredTools(api, model, tools, system, verbs)
    found = next(filter(None, (family.find(declared, forced) for family in families)), None)
    return replace(found, tools=tools) if type(found) is JsonToolDialect else found


def format_dialect(declaration: ReplyFormat, request: Request) -> DeclaredDialect:
    """Return the dialect of a request whose harness has that format."""
    prompt = instructions_of(request) if declaration.coordinates == STATED else ""
    return _format_dialect(msgspec.json.encode(declaration), grid_named(declaration.coordinates, prompt), request.tools)


@lru_cache(maxsize=64)
def _format_dialect(declaration_json: bytes, grid: CoordinateGrid, tools: tuple[Tool, ...]) -> DeclaredDialect:
    return replace(declared_dialect(msgspec.json.decode(declaration_json, type=ReplyFormat), grid), request_tools=tools)


def dialect_in_trace(settings: CaseSettings, exchange: Exchange) -> Dialect | None:
    """Return the dialect of an exchange that has been annotated. A format's function is not at hand to read with."""
    if exchange.dialect == DECLARED and settings.format and not settings.format.function:
        return format_dialect(settings.format, exchange.request)
    return DialectDetector(settings.dialect, settings.tools)(exchange.request)


dialect_of = DialectDetector()
"""The detector for the default settings."""
