"""Compares what is worked out from each request's new messages with the result of reading the whole request."""

import sys
from bisect import bisect_left
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci.benchmarks.trace_shapes import SHAPES, shaped_trace
from simdesk.checks.judging import all_verdicts
from simdesk.core.computer.geometry import Size
from simdesk.core.llm import conversation
from simdesk.core.llm.conversation import Image, Message, Request, Result, Text, Thinking, Tool, images_in
from simdesk.core.llm.exchange import Exchange, Usage
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.spec import Scenario
from simdesk.core.trace.events import Trace
from simdesk.core.trace.file import load_trace, save_trace
from simdesk.core.trace.history import count_kept, histories, requests_containing
from simdesk.provider.catalog import Catalog
from simdesk.provider.prefixes import Prefixes
from simdesk.report.run_report import build_run_report
from simdesk.report.viewer.cache_ranges import cache_ranges
from simdesk.report.viewer.page.data import PageDataBuilder
from simdesk.report.viewer.view_model import ViewModel
from simdesk.training.export.rows import episode_rows

BLOCKS = st.sampled_from(
    [
        Text("the task"),
        Text("other words"),
        Thinking("a long thought about it"),
        Image("a", Size(30, 30)),
        Result("call", (Text("The task!"), Image("b", Size(60, 30)))),
    ]
)
MESSAGES = st.builds(Message, st.sampled_from(["user", "assistant"]), st.lists(BLOCKS, max_size=3).map(tuple))


@st.composite
def traces(draw):
    trace, messages = Trace(Case(scenario=Scenario(name="drawn", task="the task"))), ()
    for number in range(1, draw(st.integers(1, 6)) + 1):
        messages = messages[: draw(st.integers(0, 9))] + tuple(draw(st.lists(MESSAGES, max_size=4)))
        model = draw(st.sampled_from(["claude-sonnet-4-5", "gpt-5.4"]))
        tools = draw(st.sampled_from([(), (Tool("shell", "function", "{}"),)]))
        system = draw(st.sampled_from([(), (Text("the task"),), (Text("rules"),)]))
        usage = Usage(*draw(st.tuples(st.integers(1, 50), st.integers(0, 50), st.integers(0, 50))))
        request = Request("anthropic", model, messages, tools, system)
        trace.events.append(Exchange(0, number, request, aside=draw(st.booleans()), usage=usage))
    return trace


@given(traces())
def test_a_history_agrees_with_its_whole_request(trace):
    containing = requests_containing("the task", trace)
    for history in histories(trace):
        request = history.exchange.request
        entries, images = request.entries(), images_in(request.messages)
        assert [history.entry_at(position) for position in range(len(entries) + 1)] == [*entries, None]
        assert history.entries_from(history.kept).items() <= dict(enumerate(entries)).items()
        assert (history.image_count, history.last_image()) == (len(images), images[-1:])
        assert (history.exchange.number in containing) == conversation.request_contains(request, "the task")


@given(traces())
def test_the_viewer_counts_tokens_as_the_provider_does(trace):
    ranges = cache_ranges(trace)
    for exchange in trace.exchanges:
        usage, prefixes = exchange.usage, Prefixes(exchange.request, Catalog()[exchange.request.model], "")
        midpoints = [(start + end) / 2 for start, end in pairwise(prefixes.tokens)]
        scale = prefixes.total / usage.prompt
        ends = [bisect_left(midpoints, tokens * scale) for tokens in (usage.read, usage.read + usage.written)]
        assert [end for end, _ in ranges[exchange.number]] == [*ends, len(midpoints)]


@given(trace=traces())
def test_saved_requests_open_unchanged(trace, tmp_path_factory):
    save_trace(trace, path := tmp_path_factory.mktemp("trace") / "drawn.simtrace")
    assert load_trace(path).events == trace.events


@pytest.mark.parametrize("shared", [0, 1, 127, 128, 129, 256, 300])
def test_long_histories_are_compared_exactly(shared):
    messages = tuple(Message("user", (Text(str(number)),)) for number in range(300))
    changed = (*messages[:shared], Message("user", ()), *messages[shared + 1 :])
    assert count_kept(messages, changed) == count_kept(messages, messages[:shared]) == shared
    assert count_kept(messages[:shared], messages) == shared


def check(trace):
    build_run_report(trace, all_verdicts(trace), None, None, "")


def view(trace):
    PageDataBuilder().build(ViewModel(trace, []))


def export(trace):
    list(episode_rows("long", trace, range(len(trace.exchanges) + 1), lambda data, media_type: ""))


def count_lines_run(work, steps, shape):
    trace, count = shaped_trace(SHAPES[shape], steps), 0

    def on_event(frame, event, argument):
        nonlocal count
        count += 1
        return on_event

    previous = sys.gettrace()
    sys.settrace(on_event)
    try:
        work(trace)
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize("work", [check, view, export])
@pytest.mark.parametrize("shape", ["moving cache marker", "no screenshots", "a failure at every step"])
def test_no_work_is_repeated_for_the_history(work, shape):
    work(shaped_trace(SHAPES[shape], 200))  # Fills the caches for both lengths alike.
    assert count_lines_run(work, 200, shape) < 11 * count_lines_run(work, 20, shape)
