"""A logged refusal, filter or pause is kept, and served again as it was logged."""

import json

import pytest

from simdesk.core.llm.http import HttpRequest
from simdesk.core.trace.file import load_trace, save_trace
from simdesk.provider.apis.streams import assemble_stream
from simdesk.recording.importers import open_trace
from simdesk.recording.replay_case import case_from_trace
from simdesk.simulation.simulation import Simulation

NO = "I cannot help with that, for a reason that fills several pieces."
TASK = [{"role": "user", "content": "Tick the box."}]
POINT = {"type": "object", "properties": {"x": {"type": "integer"}, "y": {"type": "integer"}}}
CLICK = {"name": "click", "parameters": POINT}
REQUESTS = {
    "anthropic": ("/v1/messages", {"model": "claude-sonnet-4-5", "max_tokens": 99, "messages": TASK}),
    "chat": ("/v1/chat/completions", {"model": "gpt-4o", "messages": TASK}),
    "responses": ("/v1/responses", {"model": "gpt-4o", "input": TASK}),
    "gemini": ("/v1beta/models/gemini-2.5-pro:generateContent", {"contents": [{"parts": [{"text": "Tick it."}]}]}),
}
TOOLS = {
    "anthropic": [{"name": "click", "input_schema": POINT}],
    "chat": [{"type": "function", "function": CLICK}],
    "responses": [{"type": "function", **CLICK}],
    "gemini": [{"functionDeclarations": [CLICK]}],
}


def message(reason, text="", **fields):
    return {"content": [{"type": "text", "text": text}] if text else [], "stop_reason": reason, **fields}


def choice(reason, **fields):
    return {"choices": [{"message": {"role": "assistant", **fields}, "finish_reason": reason}]}


def output(part):
    return {"status": "completed", "output": [{"type": "message", "role": "assistant", "content": [part]}]}


LOGGED = [
    ("anthropic", message("refusal"), "refusal"),
    ("anthropic", message("refusal", NO, stop_details={"type": "refusal", "category": "cyber"}), "refusal"),
    ("anthropic", message("pause_turn", "Still working."), "pause"),
    ("anthropic", message("model_context_window_exceeded", "So far"), "length"),
    ("anthropic", message("stop_sequence", "Done.", stop_sequence="END"), "end"),
    ("anthropic", message("end_turn", "Done."), "end"),
    ("chat", choice("content_filter"), "refusal"),
    ("chat", choice("stop", refusal=NO), "refusal"),
    ("chat", choice("refusal", content=NO), "refusal"),
    ("chat", choice("pause_turn", content="Still working."), "pause"),
    ("chat", choice("stop", content="Done."), "end"),
    ("responses", output({"type": "refusal", "refusal": NO}), "refusal"),
    ("responses", {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "refusal"),
    ("responses", output({"type": "output_text", "text": "Done."}), "end"),
    ("gemini", {"candidates": [{"finishReason": "SAFETY"}]}, "refusal"),
    ("gemini", {"candidates": [{"finishReason": "PROHIBITED_CONTENT"}]}, "refusal"),
    ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "refusal"),
    ("gemini", {"promptFeedback": {"blockReason": "BLOCKLIST"}}, "refusal"),
    ("gemini", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "length"),
]


def request(api, **fields):
    return REQUESTS[api][1] | {"tools": TOOLS[api]} | fields


def logged(folder, api, *responses):
    """The trace of a log, after it has been saved and opened again."""
    lines = [{"url": REQUESTS[api][0], "request": request(api), "response": response} for response in responses]
    (folder / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    save_trace(open_trace(folder / "log.jsonl"), folder / "log.trace")
    return load_trace(folder / "log.trace")


def ask(simulation, api, stream=False, **fields):
    path, body = REQUESTS[api][0], request(api, **fields)
    if stream and api == "gemini":
        path = path.replace("generateContent", "streamGenerateContent")
    elif stream:
        body["stream"] = True
    response = simulation.answer(HttpRequest("POST", path, {}, json.dumps(body).encode()))
    return assemble_stream(api, response.body) if stream else json.loads(response.body)


def contains(whole, part):
    if isinstance(part, dict):
        return all(contains(whole.get(key), value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("api", "response", "stop"), LOGGED)
def test_a_logged_stop_is_served_as_it_was_logged(tmp_path, api, response, stop, stream):
    trace = logged(tmp_path, api, response)
    assert trace.exchanges[0].reply.stop == stop
    served = ask(Simulation(case_from_trace(trace)), api, stream)
    assert contains(served, response), served
    assert ("candidates" in served) == ("candidates" in response)


@pytest.mark.parametrize(
    ("api", "expected"),
    [
        ("anthropic", {"stop_reason": "refusal"}),
        ("chat", {"choices": [{"finish_reason": "content_filter"}]}),
        ("responses", {"incomplete_details": {"reason": "content_filter"}}),
    ],
)
def test_a_refusal_stays_one_in_another_api(tmp_path, api, expected):
    trace = logged(tmp_path, "gemini", {"promptFeedback": {"blockReason": "BLOCKLIST"}})
    assert contains(ask(Simulation(case_from_trace(trace)), api), expected)


def test_an_api_that_never_pauses_gets_the_rest_of_the_turn(tmp_path):
    trace = logged(tmp_path, "anthropic", message("pause_turn", "Still working."), message("end_turn", "Done."))
    assert contains(ask(Simulation(case_from_trace(trace)), "chat"), choice("stop", content="Done."))


@pytest.mark.parametrize(("reason", "answer"), [("pause_turn", "message"), ("max_tokens", "error")])
def test_a_paused_reply_may_be_sent_back_to_a_model_that_takes_no_prefill(tmp_path, reason, answer):
    simulation = Simulation(
        case_from_trace(logged(tmp_path, "anthropic", message(reason, "So far."), message("end_turn", "Done.")))
    )
    first = ask(simulation, "anthropic", model="claude-opus-4-6")
    history = [*TASK, {"role": "assistant", "content": first["content"]}]
    assert ask(simulation, "anthropic", model="claude-opus-4-6", messages=history)["type"] == answer
