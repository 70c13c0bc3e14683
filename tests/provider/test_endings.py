"""simdesk can end a reply with every stop reason and in-stream error that the installed SDKs define."""

from typing import get_args

import pytest
from anthropic.types import ErrorObject, ErrorType, StopReason
from anthropic.types.beta import BetaStopReason
from google.genai.types import BlockedReason, FinishReason
from openai.types.chat.chat_completion import Choice
from openai.types.responses import ResponseError
from openai.types.responses.response import IncompleteDetails

from simdesk.core.llm.endings import BLOCKED_PREFIX, STOP_REASONS, STREAM_ERRORS


def literals(annotation):
    """Returns the strings in a type, and the `type` of each model in it."""
    if isinstance(annotation, str):
        return {annotation}
    if hasattr(annotation, "model_fields"):
        return literals(annotation.model_fields["type"].annotation)
    return {name for argument in get_args(annotation) for name in literals(argument)}


def names(enum, prefix=""):
    return {prefix + member.name.lower() for member in enum if "UNSPECIFIED" not in member.name}


@pytest.mark.parametrize(
    ("known", "defined"),
    [
        (STOP_REASONS["anthropic"], literals(StopReason | BetaStopReason) - {"compaction"}),
        (STOP_REASONS["chat"], literals(Choice.model_fields["finish_reason"].annotation)),
        (STOP_REASONS["responses"], literals(IncompleteDetails.model_fields["reason"].annotation)),
        (STOP_REASONS["gemini"], names(FinishReason) - {"stop"} | names(BlockedReason, BLOCKED_PREFIX)),
        (STREAM_ERRORS["anthropic"], literals(ErrorObject) | literals(ErrorType)),
        (STREAM_ERRORS["responses"], literals(ResponseError.model_fields["code"].annotation)),
    ],
)
def test_no_name_is_missing(known, defined):
    assert len(defined) > 1 and defined - set(known) == set()
