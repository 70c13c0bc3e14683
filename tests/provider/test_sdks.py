import anthropic
import openai
import pytest

from simdesk.core.conversation import Call, Reply, Text
from tests.provider.sdk import Bench, reachable

CALLING = Reply(
    (Text("Let me look, with a few more words than one piece holds."), Call("c1", "look", '{"at":"é"}')), "call"
)
HELLO = {"role": "user", "content": "Hello"}
LONG = "word " * 2000


@pytest.fixture(params=["in-process", "loopback"])
def bench(request):
    bench = Bench()
    with reachable(bench, request.param) as url:
        bench.claude = anthropic.Anthropic(base_url=url, api_key="k").messages
        bench.chat = openai.OpenAI(base_url=f"{url}/v1", api_key="k", _strict_response_validation=True).chat.completions
        yield bench


def test_anthropic_plain_and_streamed(bench):
    bench.reply, given = CALLING, {"model": "claude-sonnet-4-5", "max_tokens": 99, "messages": [HELLO]}
    with bench.claude.stream(**given) as stream:
        for message in (stream.get_final_message(), bench.claude.create(**given)):
            assert (message.content[0].text, message.content[1].input) == (CALLING.blocks[0].text, {"at": "é"})
            assert message.stop_reason == "tool_use"


def test_chat_plain_and_streamed(bench):
    bench.reply, given = CALLING, {"model": "gpt-5.4", "messages": [HELLO]}
    with bench.chat.stream(**given) as stream:
        for (choice,) in (stream.get_final_completion().choices, bench.chat.create(**given).choices):
            assert (choice.message.content, choice.finish_reason) == (CALLING.blocks[0].text, "tool_calls")
            assert choice.message.tool_calls[0].function.arguments == '{"at":"é"}'


def test_an_orphan_result_is_a_400(bench):
    orphan = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "x"}]}
    with pytest.raises(anthropic.BadRequestError, match="c1"):
        bench.claude.create(model="claude-sonnet-4-5", max_tokens=9, messages=[orphan])
    with pytest.raises(openai.BadRequestError, match="c1"):
        bench.chat.create(model="gpt-5.4", messages=[HELLO, {"role": "tool", "tool_call_id": "c1", "content": "x"}])


def test_usage_comes_in_each_vendors_fields(bench):
    system = [{"type": "text", "text": LONG, "cache_control": {"type": "ephemeral"}}]
    first, second = (
        bench.claude.create(model="claude-sonnet-4-5", max_tokens=9, system=system, messages=[HELLO]).usage
        for _ in "12"
    )
    assert second.cache_read_input_tokens == first.cache_creation_input_tokens >= 2000
    first, second = (
        bench.chat.create(model="gpt-5.4", messages=[{"role": "user", "content": LONG}]).usage for _ in "12"
    )
    assert (first.prompt_tokens_details.cached_tokens, second.prompt_tokens_details.cached_tokens) == (0, 1920)
