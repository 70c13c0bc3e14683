"""Which models take which tools."""

import pytest

from tests.provider.bodies import chat, claude
from tests.provider.stub_provider import StubProvider

OLDEST, OLDER, NEWER = "computer_20241022", "computer_20250124", "computer_20251124"
TOOLSET = "computer_toolset_20260801"


@pytest.mark.parametrize(
    ("model", "accepted"),
    [
        ("claude-3-7-sonnet-20250219", [OLDER]),
        ("claude-sonnet-4-20250514", [OLDER]),
        ("claude-sonnet-4-5-20250929", [OLDER]),
        ("claude-haiku-4-5", [OLDER]),
        ("claude-opus-4-1-20250805", [OLDER]),
        ("claude-opus-4-5-20251101", [OLDER, NEWER]),
        ("claude-sonnet-4-6", [NEWER]),
        ("claude-opus-4-8", [NEWER]),
        ("claude-sonnet-5", [NEWER]),
        ("claude-fable-5", [NEWER]),
        ("claude-mythos-5-1", [NEWER]),
        ("claude-opus-5-5", []),
        ("claude-opus-5-5@20260901", []),
        ("anthropic/claude-haiku-5-5", []),
        ("claude-fable-5-2", []),
        ("claude-mythos-5-2", []),
        ("claude-sonnet-6", []),
        ("anthropic.claude-opus-5-5", [NEWER]),
        ("global.anthropic.claude-fable-5-2", [NEWER]),
        ("bedrock/claude-sonnet-5-5", [NEWER]),
    ],
)
def test_the_computer_tools_that_a_claude_model_takes(model, accepted):
    def status(kind):
        tool = {"type": kind, "name": "computer", "display_width_px": 800, "display_height_px": 600}
        code, body = StubProvider().post("anthropic", claude(model=model, tools=[tool]))
        assert code == 200 or body["error"]["message"].endswith(f"does not support tool types: {kind}")
        return code

    assert [kind for kind in (OLDEST, OLDER, NEWER) if status(kind) == 200] == accepted
    if accepted == []:
        assert StubProvider().post("anthropic", claude(model=model, tools=[{"type": TOOLSET}]))[0] == 200


@pytest.mark.parametrize(
    ("model", "accepted"),
    [
        ("gpt-5.2", [None, "none", "low"]),
        ("gpt-5.4", [None, "none"]),
        ("gpt-5.5", [None, "none"]),
        ("gpt-5.6-sol", ["none"]),
        ("gpt-6-sol", ["none"]),
        ("gpt-6.1-terra", ["none"]),
        ("gpt-6.1-sol", []),
        ("gpt-6-astra", []),
        ("openai/gpt-5.6-sol", [None, "none", "low"]),
        ("qwen3.7-plus", [None, "none", "low"]),
    ],
)
def test_the_efforts_at_which_chat_completions_takes_function_tools(model, accepted):
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    for effort in (None, "none", "low"):
        status, body = StubProvider().post("chat", chat(model=model, tools=tools, reasoning_effort=effort))
        assert status == (200 if effort in accepted else 400), effort
        assert status == 200 or body["error"]["param"] == "reasoning_effort"
    assert StubProvider().post("chat", chat(model=model, reasoning_effort="low"))[0] == 200


@pytest.mark.parametrize(("width", "status"), [(1, 200), (0, 400), (-800, 400)])
def test_a_display_has_at_least_one_pixel(width, status):
    tool = {"type": OLDER, "name": "computer", "display_width_px": width, "display_height_px": 600}
    assert StubProvider().post("anthropic", claude(model="claude-haiku-4-5", tools=[tool]))[0] == status
