"""A fork starts and ends as a new Python process would."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import pytest

from simdesk.core.scenario.case import Case
from simdesk.runner.command import CommandHarness, CommandSession
from simdesk.runner.episode import run_phases
from simdesk.runner.inbox import inbox_scenario
from simdesk.runner.launch import Launch
from tests.fuzz.small_command import write_agent
from tests.runner.test_command import FAMILY, survivors

CASE = Case(scenario=inbox_scenario(1))
ENDINGS = {
    "status": "sys.exit(259)",
    "message": "sys.exit('the end')",
    "exception": "def fail(): raise ValueError('the end')\nfail()",
    "keyboard interrupt": "raise KeyboardInterrupt",
    "signal": "import signal; os.kill(os.getpid(), signal.SIGTERM)",
    "exit function": "import atexit; atexit.register(print, 'at exit')",
    "thread": "import threading; threading.Timer(0.01, print, ['from a thread']).start()",
    "random numbers": "import random; print(random.random())",
    "identity": "import __main__; print(__name__, __file__, __main__.main, sys.argv, sys.path[0], sep='\\n')",
    "unclosed files": "import tempfile; file = open('kept', 'w'); file.write('text')\n"
    "temporary = tempfile.NamedTemporaryFile(dir='.', suffix='.tmp')",
}


@contextlib.contextmanager
def forking(argv, **options):
    """Yields a function that runs the case in a fork, or else in a new process, and returns the trace."""
    with CommandSession(CommandHarness(argv, **options)) as session:
        next(run_phases(CASE, session, observed := Launch(observe="imports")))

        def run(in_fork=True):
            launch = Launch(process=observed.report.process, preload="all") if in_fork else Launch()
            trace = next(run_phases(CASE, session, launch))
            assert launch.report.fork_failure == ""
            return trace

        yield run


@pytest.fixture(scope="module", params=[[], ["sh", "-c", '"$0" "$@"; exit $?']], ids=["direct", "through a shell"])
def forks(request, tmp_path_factory):
    """The harness ends by running the file `ending`, if there is one."""
    folder = tmp_path_factory.mktemp("forks")
    with contextlib.chdir(folder):
        command = write_agent(at_end="os.path.exists('ending') and exec(open('ending').read())")
        with forking([*request.param, *command[1:]], timeout=1) as run:
            yield run


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
def test_a_fork_ends_as_a_process_does(forks, ending):
    def observe(in_fork):
        Path("kept").write_text("")
        ending = forks(in_fork).ending
        output = ending.output.partition(" at 0x")[0] + ending.output.partition(">")[2]
        return ending.kind, ending.detail, output, ending.source, Path("kept").read_text(), [*Path().glob("*.tmp")]

    Path("ending").write_text(ending)
    assert observe(in_fork=True) == observe(in_fork=False)


def test_a_hung_fork_is_ended_with_its_children_and_the_next_one_starts(forks):
    Path("ending").write_text(
        FAMILY.replace("[subprocess.Popen", "[type('', (), {'pid': os.getpid()})] + [subprocess.Popen")
    )
    assert (forks().ending.kind, survivors(Path("pids"))) == ("hung", [])
    Path("ending").write_text("")
    assert forks().ending.score == 1


def test_a_daemon_does_not_outlive_the_fork_that_started_it(forks):
    Path("ending").write_text(FAMILY.replace("time.sleep(600)", ""))
    assert (forks().ending.kind, survivors(Path("pids"))) == ("finished", [])


def test_a_case_still_runs_after_the_fork_server_has_died(tmp_path):
    with contextlib.chdir(tmp_path), forking([sys.executable, *write_agent(at_end="print(os.getppid())")[2:]]) as run:
        os.kill(int(run().ending.output), signal.SIGKILL)
        assert run().ending.score == 1
