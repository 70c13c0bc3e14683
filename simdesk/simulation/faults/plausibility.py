"""Decides whether a fault makes a reply that real models are known to send.

A harness should survive the others too, but a failure that needs one of them is only a warning.
"""

from simdesk.core.llm.endings import STOP_REASONS, USUAL_STOP_REASONS
from simdesk.core.scenario.faults import Fault
from simdesk.provider.apis.fields import Field, load_object
from simdesk.provider.dialects import anthropic, openai
from simdesk.provider.models.model import Prompt
from simdesk.provider.schema_values import reply_schema
from simdesk.simulation.faults.stop_reasons import reason_of

MALFORMING_KINDS = ("unknown-action", "missing-argument", "mistyped-argument", "extra-argument")
_USUAL_WRONG_VALUES = ("", "null", "word", "quoted", "fraction", "short")
_SERVER_TOOLS = ("web_search", "web_fetch", "code_execution")
"""Anthropic pauses a turn only while it runs one of these tools."""


def is_plausible(fault: Fault, prompt: Prompt) -> bool:
    dialect = prompt.dialect.name if prompt.dialect else ""
    if fault.kind in MALFORMING_KINDS and (
        dialect in openai.NAMES or _has_only_strict_functions(prompt) or reply_schema(prompt.request)
    ):
        # The vendor builds these calls itself, or holds them to their schemas.
        return False
    match fault.kind:
        case "mistyped-argument":
            return fault.variant.partition(":")[2] in _USUAL_WRONG_VALUES
        case "key-spelling":
            return fault.variant == "keysyms" and dialect in anthropic.NAMES
        case "stop-reason":
            name = reason_of(fault, prompt.request.api)
            if STOP_REASONS[prompt.request.api][name] == "pause":
                return any(tool.kind.startswith(_SERVER_TOOLS) for tool in prompt.request.tools)
            return name in USUAL_STOP_REASONS
    return True


def _has_only_strict_functions(prompt: Prompt) -> bool:
    definitions = [Field(load_object(tool.json)) for tool in prompt.request.tools]
    return bool(definitions) and all(each["strict"].value or each["function"]["strict"].value for each in definitions)
