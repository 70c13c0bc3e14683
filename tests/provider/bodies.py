"""Small request bodies for each API."""

import base64
import io

from PIL import Image

MARKER = {"cache_control": {"type": "ephemeral"}}
HOUR_MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def picture(size=(8, 8), kind="PNG"):
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, kind)
    return base64.b64encode(file.getvalue()).decode()


def text(words="Hello", **more):
    return {"type": "text", "text": words, **more}


def image(size=(8, 8), kind="PNG", media_type="image/png", **more):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": media_type, "data": picture(size, kind)},
        **more,
    }


def use(call_id="c1", **more):
    return {"type": "tool_use", "id": call_id, "name": "look", "input": {"a": 1, "b": 2}, **more}


def result(call_id="c1", *content, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": list(content) or "Done", **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks) or "Hello"}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def claude(*messages, model="claude-sonnet-4-5", **more):
    return {"model": model, "max_tokens": 99, "messages": list(messages) or [user()], **more}


def chat(*messages, model="gpt-5.4", **more):
    return {"model": model, "messages": list(messages) or [user()], **more}


def responses(*items, model="gpt-4o", **more):
    return {"model": model, "input": list(items) or "Hello", **more}


def gemini(*contents, model="gemini-2.5-flash", **more):
    return {"model": model, "contents": [{"role": "user", "parts": [{"text": "Hello"}]}, *contents], **more}
