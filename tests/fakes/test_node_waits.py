"""A harness on Node waits for a retry on the virtual clock."""

import pytest

from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import parse_fault
from simdesk.runner.command import CommandHarness
from simdesk.runner.episode import run_case
from simdesk.runner.inbox import inbox_scenario

PRELUDE = """
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const body = JSON.stringify({ model: "gpt-5.4", input: "Hello" });
const ask = async () => (await fetch(`${process.env.OPENAI_BASE_URL}/responses`, { method: "POST", body })).text();
"""
DAY = 86_400


def run(source, fault="overloaded@1"):
    case = Case(scenario=inbox_scenario(), faults=(parse_fault(fault),))
    trace = run_case(case, CommandHarness(["node", "-e", f"{PRELUDE}(async () => {{ {source} }})()"]))
    first, second = trace.exchanges
    return second.time - first.end, trace.ending.output.strip()


@pytest.fixture(autouse=True)
def node(require_programs):
    require_programs("node")


@pytest.mark.parametrize(
    "wait", ["sleep", "require('timers/promises').setTimeout", "require('util').promisify(setTimeout)"]
)
def test_a_wait_after_a_failed_request_is_skipped(wait):
    source = (
        f"await ask(); const start = Date.now(); await {wait}({DAY}_000); console.log(Date.now() - start >= {DAY}_000)"
    )
    assert run(f"{source}; await ask()") == (DAY, "true")


@pytest.mark.parametrize(
    "deadline",
    ["sleep(100_000)", "new Promise((resolve) => AbortSignal.timeout(100_000).addEventListener('abort', resolve))"],
)
def test_a_deadline_of_the_harnesss_own_comes_first(deadline):
    source = f"const deadline = {deadline}; await ask(); await Promise.race([deadline, sleep({DAY}_000)]); await ask()"
    waited, _ = run(f"{source}; process.exit()")
    assert 90 < waited <= 100


def test_a_timeout_does_not_fire_while_real_work_goes_on():
    source = """await ask(); const timer = setTimeout(() => console.log("timed out"), 20_000);
    await new Promise((resolve) => require("child_process").exec("sleep 0.3", resolve));
    clearTimeout(timer); await ask()"""
    assert run(source) == (0, "")


def test_any_other_wait_takes_real_time():
    assert run("await ask(); await sleep(100); await ask()", "overloaded@9") == (0, "")
