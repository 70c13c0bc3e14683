"""Other people's recordings, with the verdicts that their authors would agree to."""

import pytest

SOUND = {"request.valid", "context.growth", "cache.prefix", "cache.markers", "cache.budget"}
WITH_TASK = SOUND | {"context.task"}
EXPECTED = {
    "cassettes/anthropic-agent-loop.yaml": (3, 0.66, WITH_TASK, {}),
    "cassettes/anthropic-mixed-ttl.yaml": (2, 0.50, SOUND, {}),
    "cassettes/anthropic-streaming.yaml": (2, 0.50, SOUND, {}),
    "cassettes/deepseek-probe.yaml": (3, 0.66, WITH_TASK, {}),
    "cassettes/gemini-agent-loop.yaml": (3, 0.82, WITH_TASK, {}),
    "cassettes/openai-chat-agent-loop.yaml": (2, 0.98, WITH_TASK, {}),
    "cassettes/openai-explicit-breakpoint.yaml": (2, 0.50, SOUND, {}),
    "cassettes/openai-responses-agent-loop.yaml": (2, 0.98, WITH_TASK, {}),
    "cassettes/openai-orphan-reasoning-400.yaml": (
        3,
        0,
        SOUND - {"request.valid"} | {"retry.final", "retry.bounded"},
        {"request.valid": "fail"},
    ),
    "logs/openai-responses-computer.json": (2, 0, WITH_TASK | {"context.image", "context.history"}, {}),
    "logs/inspect-browser.json": (5, 0.60, WITH_TASK, {}),
    "logs/claude-code-vim-install.jsonl": (35, 0.96, {"cache.budget"}, {}),
    "logs/cua-opus-shopping": (
        8,
        0,
        WITH_TASK - {"cache.markers"} | {"context.history", "context.actions", "action.match", "action.offered"},
        {"cache.markers": "warn"},
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_verdicts(cli, shared_data, name):
    run = cli("check", shared_data / name, "--json").run
    passed = {each["check"] for each in run["verdicts"] if each["status"] == "pass"}
    problems = {each["check"]: each["status"] for each in run["verdicts"] if each["status"] in ("fail", "warn")}
    assert (run["requests"], round(run["real_cache"]["hit_rate"], 2), passed, problems) == EXPECTED[name]


def test_the_report_is_short_and_sets_the_real_cache_beside_the_simulated(cli, shared_data):
    path = shared_data / "cassettes" / "anthropic-agent-loop.yaml"
    report = cli("check", path).out.splitlines()
    assert len(report) <= 5 and report[0].endswith("cache 66% real, 66% simulated")
    assert "      2    5,271    5,169      101 " in cli("check", path, "--cache").out


def test_a_budget_that_the_vendor_met_is_not_failed(cli, shared_data):
    path = shared_data / "cassettes" / "gemini-agent-loop.yaml"
    assert cli("check", path, "--budget", "hit_rate=0.6").status == 0
