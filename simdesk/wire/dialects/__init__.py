"""The ways in which a model asks a computer to act."""

from functools import lru_cache

from simdesk.core.conversation import Request, Tool
from simdesk.wire.dialects.dialect import Dialect
from simdesk.wire.dialects.functions import function_dialect, function_verbs
from simdesk.wire.dialects.hosted import hosted_dialect
from simdesk.wire.dialects.verbs import FINISHING


def dialect_of(request: Request) -> Dialect | None:
    return _from_tools(request.tools, "toolu" if request.api == "anthropic" else "call")


@lru_cache(maxsize=64)
def _from_tools(tools: tuple[Tool, ...], call_prefix: str) -> Dialect | None:
    verbs = function_verbs(tools)
    finishing = [verb for verb in verbs if verb.word in FINISHING]
    hosted = (hosted_dialect(tool, finishing) for tool in tools)
    return next(filter(None, hosted), None) or function_dialect(verbs, call_prefix)
