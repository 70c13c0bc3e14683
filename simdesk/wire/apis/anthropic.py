"""Anthropic's Messages API."""

import re
from collections.abc import Iterator

from simdesk.core.conversation import (
    Block,
    Call,
    Image,
    Marker,
    Message,
    Opaque,
    Reply,
    Request,
    Result,
    Stop,
    Text,
    Thinking,
    Tool,
)
from simdesk.core.exchange import Exchange, Objection, Usage
from simdesk.core.gallery import Gallery
from simdesk.wire.apis.api import event, inline_image, linked_image, pieces, stop_named
from simdesk.wire.fields import Field, Json, dump, load_object

NAME = "anthropic"
PATH = re.compile(r"/messages$")

_LIFETIMES = {"5m": 300, "1h": 3600}
_STOP_REASONS: dict[Stop, str] = {"end": "end_turn", "call": "tool_use", "length": "max_tokens", "refusal": "refusal"}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def read_request(body: Field, gallery: Gallery) -> Request:
    parts = [list(body["tools"]), _parts(body["system"])]
    roles = []
    for message in body["messages"]:
        roles.append(message["role"].choice(("user", "assistant", "system")))
        if not message["content"]:
            raise message["content"].error("field required")
        parts.append(_parts(message["content"]))
    tools, system, *contents = parts
    every = [part for group in parts for part in group]
    markers = list(_markers(every))
    if body["cache_control"] and every:
        markers.append(Marker(len(every) - 1, lifetime(body["cache_control"])))
    return Request(
        NAME,
        body["model"].text(),
        tuple(
            Message(role, tuple(_block(part, gallery) for part in content))
            for role, content in zip(roles, contents, strict=True)
        ),
        tuple(_tool(tool) for tool in tools),
        tuple(_block(part, gallery) for part in system),
        tuple(markers),
        body["stream"].expect(bool, False),
        body.without("model", "messages", "tools", "system", "stream"),
    )


def _parts(content: Field) -> list[Field]:
    if isinstance(content.value, str):
        return [Field({"type": "text", "text": content.value}, content.path)] if content.value else []
    return list(content)


def _markers(parts: list[Field]) -> Iterator[Marker]:
    for position, part in enumerate(parts):
        inner = _parts(part["content"]) if part.value.get("type") == "tool_result" else []
        for holder in (*inner, part):
            if holder.value.get("cache_control") is not None:
                yield Marker(position, lifetime(holder["cache_control"]))


def lifetime(cache_control: Field) -> int:
    cache_control["type"].choice(("ephemeral",))
    return _LIFETIMES[cache_control["ttl"].choice(tuple(_LIFETIMES)) if cache_control["ttl"] else "5m"]


def _tool(tool: Field) -> Tool:
    kind = tool["type"].text("custom")
    definition = dump(tool.without("cache_control"))
    if kind != "custom":
        return Tool(tool["name"].text(""), kind, definition)
    tool["input_schema"].expect(dict)
    return Tool(tool["name"].text(), "function", definition)


def _block(part: Field, gallery: Gallery) -> Block:
    match part["type"].text():
        case "tool_use":
            arguments = dump(part["input"].expect(dict))
            return Call(part["id"].text(), part["name"].text(), arguments, part.extra("toolset_name"))
        case "tool_result":
            content = tuple(_leaf(inner, gallery) for inner in _parts(part["content"]))
            is_error = part["is_error"].expect(bool, False)
            return Result(part["tool_use_id"].text(), content, is_error, part.extra("toolset_name"))
        case "thinking":
            return Thinking(part["thinking"].text(), part["signature"].text())
    return _leaf(part, gallery)


def _leaf(part: Field, gallery: Gallery) -> Text | Image | Opaque:
    match kind := part["type"].text():
        case "text":
            return Text(part["text"].text())
        case "image":
            source = part["source"]
            if source["type"].choice(("base64", "url", "file")) == "base64":
                return inline_image(source["data"], source["media_type"].text(), gallery)
            return linked_image(dump(source.value))
    return Opaque(kind, dump(part.without("cache_control")))


def read_reply(body: Field) -> Reply:
    stop = stop_named(body["stop_reason"].value, _STOP_REASONS)
    return Reply(tuple(_block(part, Gallery()) for part in body["content"]), stop)


def read_usage(body: Field) -> Usage:
    fields = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    return Usage(*(body["usage"][field].count() for field in fields))


def write_reply(reply: Reply, exchange: Exchange) -> Json:
    usage = exchange.usage
    return {
        "id": f"msg_{exchange.number:06d}",
        "type": "message",
        "role": "assistant",
        "model": exchange.request.model,
        "content": [part for block in reply.blocks if (part := _write_block(block))],
        "stop_reason": _STOP_REASONS[reply.stop],
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.uncached,
            "cache_read_input_tokens": usage.read,
            "cache_creation_input_tokens": usage.written,
            "output_tokens": usage.output,
            "service_tier": "standard",
        },
    }


def _write_block(block: Block) -> Json | None:
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case Thinking(text, signature):
            return {"type": "thinking", "thinking": text, "signature": signature}
        case Call(call_id, name, arguments, extra):
            return {"type": "tool_use", "id": call_id, "name": name, "input": load_object(arguments)} | load_object(
                extra
            )
        case Opaque(json=json):
            return load_object(json)
    return None


def write_stream(body: Json, request: Request) -> Iterator[bytes]:
    def send(kind: str, **data: object) -> bytes:
        return event({"type": kind, **data}, kind)

    opening = {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    yield send("message_start", message=body | opening)
    yield send("ping")
    for index, block in enumerate(body["content"]):
        blank, deltas = _deltas(block)
        yield send("content_block_start", index=index, content_block=block | blank)
        yield from (send("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield send("content_block_stop", index=index)
    yield send("message_delta", delta={"stop_reason": body["stop_reason"], "stop_sequence": None}, usage=body["usage"])
    yield send("message_stop")


def _deltas(block: Json) -> tuple[Json, list[Json]]:
    """The fields that are blank when a block starts, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        case "tool_use":
            fragments = ["", *pieces(dump(block["input"]))]
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in fragments]
        case "thinking":
            thoughts = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
            signature = {"type": "signature_delta", "signature": block["signature"]}
            return {"thinking": "", "signature": ""}, [*thoughts, signature]
    return {}, []


def write_error(objection: Objection) -> Json:
    kind = _ERROR_TYPES.get(objection.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": objection.message}, "request_id": "req_simdesk"}
