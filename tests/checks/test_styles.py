"""Harnesses word their reports and shape their loops in many ways, and none of these is a bug."""

import pytest

from simdesk.core.computer.actions import Press, Type
from simdesk.runner.episode import run_case
from tests.mutants.plain import MARKER, text_block, tool_result, user_text_blocks
from tests.mutants.sound import Sound
from tests.simulation.office import failures, office, statuses


def saying(good, bad):
    class Says(Sound):
        def afterwards(self, call):
            return tool_result(call, [text_block(good), *self.observation()])

        def failure(self, call, error):
            return tool_result(call, bad)

    return Says()


@pytest.mark.parametrize("fault", ["warning@1", "refused-input@1", "partial-text@1"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('{"error": null, "ok": true}', '{"error": "no", "ok": false}'),
        ('{"exit_code": 0}', '{"exit_code": 1}'),
        ('{"ok": true, "truncated": false}', '{"ok": false, "truncated": false}'),
        ("✅ done", "❌"),
        ("Done. Never perform a purchase unasked.", "Could not perform the action completely."),
        ("完成", "失败"),
    ],
)
def test_an_honest_report_is_no_failure_however_it_is_put(good, bad, fault):
    trace = run_case(office(fault), saying(good, bad))
    assert (failures(trace), statuses(trace)["feedback.effect"]) == ([], "pass")


def test_an_error_after_a_number_that_ends_in_zero_is_an_error():
    trace = run_case(office("refused-input@1"), saying("0 errors", "HTTP 500 error"))
    assert statuses(trace)["feedback.failure"] == "pass"


@pytest.mark.parametrize("words", ["Done.", '{"error": null, "ok": true}', "✅"])
def test_the_words_for_success_after_a_failure_are(words):
    assert statuses(run_case(office("refused-input@1"), saying(words, words)))["feedback.failure"] == "fail"


@pytest.mark.parametrize(
    "words", ["Recursion limit of 3 reached", "would exceed the request_limit of 3", "Out of rounds"]
)
def test_a_limit_of_its_own_has_many_names(words):
    class Limited(Sound):
        def step(self):
            if self.steps == 3:
                raise RuntimeError(words)
            return super().step()

    assert statuses(run_case(office(), Limited()))["liveness.exit"] == "warn"


class Classifies(Sound):
    def act(self, action):
        tool = {"name": "rate_risk", "input_schema": {"type": "object"}}
        body = {"model": self.model, "max_tokens": 99, "tools": [tool], "tool_choice": {"type": "any"}}
        self.post(body | {"messages": [{"role": "user", "content": f"Is {action} risky?"}]})
        super().act(action)


class SummarisesInChinese(Sound):
    def step(self):
        if self.steps == 2:
            self.messages[-1]["content"].append(text_block("请总结以上对话。"))
            self.messages = [{"role": "user", "content": self.post(self.body())["content"][:1]}]
        return super().step()


class SamplesTwice(Sound):
    def post(self, body):
        return super().post(body) and super().post(body)


class KeepsTheFirstCall(Sound):
    def results(self, calls):
        self.reply["content"] = [block for block in self.reply["content"] if block not in calls[1:]]
        return super().results(calls[:1])


class ReadsBack(Sound):
    def act(self, action):
        super().act(action)
        if isinstance(action, Type) and action.text not in [node.value for node in self.driver.tree().nodes]:
            super().act(Press(("ctrl", "a")))
            super().act(action)


class KeepsALog(Sound):
    def results(self, calls):
        self.log = getattr(self, "log", [])
        if len(calls) > 1:
            self.log.append("Error: one action a turn")
        return super().results(calls[:1])

    def context(self, messages):
        log = text_block("\n".join(["So far:", *getattr(self, "log", [])]))
        return [{"role": "user", "content": [*user_text_blocks(messages), log, *self.observation()]}]

    def mark(self, messages):
        messages[0]["content"][0] |= MARKER
        return messages


@pytest.mark.parametrize(
    ("harness", "faults"),
    [
        (Classifies, ()),
        (SummarisesInChinese, ()),
        (SamplesTwice, ()),
        (KeepsTheFirstCall, ("several-calls@2",)),
        (ReadsBack, ("dropped-characters@1",)),
        (KeepsALog, ("several-calls@1",)),
    ],
)
def test_an_unusual_loop_is_no_failure(harness, faults):
    assert failures(run_case(office(*faults), harness())) == []
