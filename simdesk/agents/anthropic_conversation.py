"""Sends the history to Anthropic's Messages API, with cache markers and the vendor's own computer tool."""

from collections.abc import Iterable
from typing import Any

import anthropic

from simdesk.agents.anthropic_actions import ACTIONS
from simdesk.agents.arguments import decode_tool_call
from simdesk.agents.claude_models import DEFAULT_MODEL, claude_model, declare_computer_tool
from simdesk.agents.model_client import MessageRewriter
from simdesk.agents.protocols import Grammar
from simdesk.agents.sdk_clients import Overflow, Refusal, Unusable, post_json, sdk_client, translate_sdk_errors
from simdesk.agents.settings import HarnessSettings
from simdesk.context import Answer, Outcome, ToolCall, Turn
from simdesk.core.computer.actions import Action

_PATH = "/v1/messages?beta=true"
_CACHE_MARKER = {"cache_control": {"type": "ephemeral"}}
_MARKED_TURNS = 2
"""How many of the latest user messages get a cache marker."""
_DROP_INVALID_THINKING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
"""The beta header that `block_binding` needs."""
_TIMEOUT_SECONDS = 599
_MAX_TOKENS, _MAX_TOKENS_WITH_THINKING = 4096, 16_384
_COMPLETE_STOP_REASONS = ("end_turn", "stop_sequence", "tool_use")
_PAUSED_STOP_REASONS = ("pause_turn", "compaction")
"""The stop reasons of a reply that the model continues when it is sent back."""
_MAX_PAUSES = 10


class AnthropicConversation:
    """Builds requests from a list of turns, and decodes the tool calls in the replies."""

    def __init__(self, settings: HarnessSettings, grammar: Grammar, rewrite: MessageRewriter) -> None:
        self.client, self.stream, self.rewrite = sdk_client(anthropic.Anthropic, "ANTHROPIC"), settings.stream, rewrite
        name = settings.model or DEFAULT_MODEL
        model = claude_model(name)
        default_max_tokens = _MAX_TOKENS_WITH_THINKING if model.thinks_by_default else _MAX_TOKENS
        self.request_fields: dict[str, Any] = {
            "model": name,
            "max_tokens": settings.max_tokens or default_max_tokens,
            "system": [{"type": "text", "text": grammar.system_prompt, **_CACHE_MARKER}],
        }
        self.betas: list[str] = []
        if grammar.display:
            tool, self.betas = declare_computer_tool(settings.computer_tool or model.computer_tool, grammar.display)
            self.request_fields["tools"] = [tool]
        if model.binds_thinking:
            # Pruning the history invalidates later thinking blocks. The vendor must drop those, not reject the request.
            self.request_fields["thinking"] = _DROP_INVALID_THINKING
            self.betas.append(_BINDING_BETA)

    def ask(self, turns: Iterable[Turn]) -> Answer:
        """Sends one request and returns the reply. Raises `Unusable`, `Overflow` or `Refusal` if it cannot be used."""
        messages: list[Any] = []
        for answer, outcomes, said in turns:
            results = [block for outcome in outcomes for block in _outcome_blocks(outcome, answer)]
            user_texts = [*map(_text_block, said)]
            # Tool results must come first in their message. The opening turn has none, and starts with the task.
            if answer:
                messages += [answer.message, {"role": "user", "content": results + user_texts}]
            else:
                messages.append({"role": "user", "content": user_texts + results})
        with translate_sdk_errors(anthropic):
            content = self._complete_reply(_with_cache_markers(self.rewrite(messages)))
        calls = [ToolCall(block["id"], _decode_call(block)) for block in content if block["type"] == "tool_use"]
        text = "\n".join(block["text"] for block in content if block["type"] == "text")
        return Answer({"role": "assistant", "content": content}, text, calls)

    def _complete_reply(self, messages: list[Any]) -> list[dict[str, Any]]:
        """Returns the content blocks of a reply that may be acted on, joined across any pauses."""
        content: list[dict[str, Any]] = []
        for _ in range(_MAX_PAUSES + 1):
            reply = self._send([*messages, {"role": "assistant", "content": content}] if content else messages)
            _check_stop_reason(reply)
            # The vendor may send an empty text block, but refuses to get one back.
            blocks = [block for block in reply["content"] if block["type"] != "text" or block["text"].strip()]
            content += map(_without_nulls, blocks)
            block_types, stop_reason = {block["type"] for block in blocks}, reply["stop_reason"]
            if "tool_use" in block_types:
                return content
            if stop_reason in _PAUSED_STOP_REASONS:
                continue
            if stop_reason == "tool_use" or "text" not in block_types:
                raise Unusable(f"the reply has no tool call or final answer (stop reason {stop_reason})")
            return content
        raise Unusable(f"the reply was paused more than {_MAX_PAUSES} times in a row (stop reason {stop_reason})")

    def _send(self, messages: list[Any]) -> dict[str, Any]:
        """Returns the reply as JSON data."""
        body = self.request_fields | {"messages": messages}
        headers = {"anthropic-beta": ",".join(self.betas)} if self.betas else {}
        if self.stream:
            with self.client.beta.messages.stream(**body, extra_headers=headers, timeout=_TIMEOUT_SECONDS) as stream:
                try:
                    reply = stream.get_final_message().model_dump(exclude_none=True, warnings=False)
                except Exception as error:
                    raise Unusable(error) from error
        else:
            reply = post_json(self.client, _PATH, body, {"headers": headers, "timeout": _TIMEOUT_SECONDS})
        if not isinstance(reply, dict) or reply.get("content") is None:
            raise Unusable(f"the endpoint's answer is no message: {str(reply)[:200]}")
        return reply


def _without_nulls(block: dict[str, Any]) -> dict[str, Any]:
    """Returns a block of a reply as it is sent back. Sorted keys make it the same whether or not it was streamed."""
    return {key: value for key, value in sorted(block.items()) if value is not None}


def _check_stop_reason(reply: dict[str, Any]) -> None:
    """Raises unless the reply is complete or paused. An unknown stop reason counts as incomplete."""
    stop_reason = reply.get("stop_reason")
    if stop_reason == "refusal":
        details = reply.get("stop_details") or {}
        explanation = details.get("explanation") or details.get("category") or "no explanation was given"
        raise Refusal(f"the model refused (stop reason refusal): {explanation}")
    if stop_reason == "model_context_window_exceeded":
        raise Overflow("the model's context window is full (stop reason model_context_window_exceeded)")
    if stop_reason not in (*_COMPLETE_STOP_REASONS, *_PAUSED_STOP_REASONS):
        raise Unusable(f"the reply is incomplete or invalid (stop reason {stop_reason})")


def _decode_call(call: dict[str, Any]) -> Action:
    if toolset := call.get("toolset_name"):
        # A toolset has one tool for each action, so the tool's name is the action.
        return decode_tool_call(toolset, call["input"] | {"action": call["name"]}, "action", ACTIONS)
    return decode_tool_call(call["name"], call["input"], "action", ACTIONS)


def _with_cache_markers(messages: list[Any]) -> list[Any]:
    """Puts a cache marker on the last block of each of the latest user messages."""
    indices = [index for index, message in enumerate(messages) if message["role"] == "user"][-_MARKED_TURNS:]
    for index in indices:
        if isinstance(content := messages[index]["content"], list) and content:
            messages[index] = messages[index] | {"content": [*content[:-1], content[-1] | _CACHE_MARKER]}
    return messages


def _text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _outcome_blocks(outcome: Outcome, answer: Answer | None) -> list[dict[str, Any]]:
    """Encodes an outcome as a `tool_result` block, or as plain content blocks if it answers no tool call."""
    content = [_text_block(outcome.text)] if outcome.text else []
    if outcome.image:
        source = {"type": "base64", "media_type": "image/png", "data": outcome.image}
        content.append({"type": "image", "source": source})
    result = {"type": "tool_result", "tool_use_id": outcome.call_id, "content": content, "is_error": outcome.failed}
    # The result of a call to a toolset repeats that toolset's name.
    for block in answer.message["content"] if answer else ():
        if block.get("id") == outcome.call_id and "toolset_name" in block:
            result["toolset_name"] = block["toolset_name"]
    return [result] if outcome.call_id else content
