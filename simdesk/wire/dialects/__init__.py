"""The ways in which a model asks a computer to act."""

from functools import lru_cache

from simdesk.core.conversation import Request, Tool
from simdesk.wire.dialects.dialect import Dialect
from simdesk.wire.dialects.functions import function_dialect
from simdesk.wire.dialects.hosted import hosted_dialect


def dialect_of(request: Request) -> Dialect | None:
    return _from_tools(request.tools, "toolu" if request.api == "anthropic" else "call")


@lru_cache(maxsize=64)
def _from_tools(tools: tuple[Tool, ...], call_prefix: str) -> Dialect | None:
    return next(filter(None, map(hosted_dialect, tools)), None) or function_dialect(tools, call_prefix)
