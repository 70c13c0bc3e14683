"""Copies of a harness run at once, unless they share a file or a port. Either way a finding is confirmed alone."""

import fcntl
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz.small_command import campaign_of, causes_of, findings_of, write_agent

FUZZ = ["fuzz", "--examples", 5, "--json"]
TO_FILE = "subprocess.run(['scrot', '-o', path], check=True); return open(path, 'rb').read()"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize(
    ("lines", "shared"),
    [
        ({"top": "path = os.path.abspath('shot.png')", "capture": TO_FILE}, "shot.png"),
        ({"top": f"import socket; listener = socket.create_server(('127.0.0.1', {free_port()}))"}, "port "),
        ({"top": "import atexit; os.mkdir('work'); atexit.register(os.rmdir, 'work')"}, "work"),
    ],
    ids=["file", "port", "folder"],
)
def test_copies_that_share_something_run_one_at_a_time(cli, lines, shared):
    command = write_agent(**lines)
    outcome = cli(*FUZZ, "--workers", 2, *command)
    campaign = campaign_of(outcome)
    assert (campaign["workers"], campaign["nondeterminism"]) == (1, [])
    assert f"copies of the harness share {shared}" in campaign["notes"][0]
    assert findings_of(outcome) == findings_of(cli(*FUZZ, "--workers", 1, "--out", "one", *command))


def test_a_fixed_path_is_noticed_in_any_language(cli):
    """Without `site`, simdesk cannot observe this Python from inside."""
    command = write_agent(top="path = 'shot.png'", capture=TO_FILE)
    campaign = campaign_of(cli("fuzz", "--examples", 2, "--workers", 2, "--json", *command[:2], "-S", *command[2:]))
    assert campaign["notes"] == ["one worker is used, since copies of the harness share shot.png"]


def test_a_log_and_a_file_with_a_new_name_are_not_shared(cli):
    top = "import tempfile; path = tempfile.mktemp('.png', dir='.'); print('started', file=open('agent.log', 'a'))"
    campaign = campaign_of(cli(*FUZZ, "--workers", 2, *write_agent(top=top, capture=TO_FILE)))
    assert (campaign["workers"], campaign["notes"]) == (2, [])


def test_a_failure_that_does_not_show_alone_is_no_finding_and_its_cases_run_again(cli):
    """The harness fails once, at an action that the probe does not have, as if another copy had disturbed it."""
    once = "if action == 'mouse_move' and not os.path.exists('seen'): open('seen', 'w'); raise OSError('in use')"
    command = write_agent(before_action=once)
    outcome = cli(*FUZZ, "--workers", 2, *command)
    campaign = campaign_of(outcome)
    assert campaign["notes"] == ["1 case ran again one at a time, since a problem was not confirmed"]
    assert "did not show again" in campaign["nondeterminism"][0]
    undisturbed = cli(*FUZZ, "--workers", 1, "--out", "one", *command)
    assert causes_of(outcome) == causes_of(undisturbed)


def test_processes_that_start_together_still_run_alone(tmp_path):
    """Each looks for the other's marker before it does anything else, and keeps its own for a while."""
    (tmp_path / "lock").touch()
    (tmp_path / "copy.py").write_text(
        "from simdesk_fakes.shortcuts.exclusive import run_exclusively; run_exclusively('lock')\n"
        "import decimal, os, pathlib, time\n"
        "assert not os.path.exists('marker')\n"
        "pathlib.Path('marker').touch(); time.sleep(0.3); os.remove('marker')"
    )
    copies = [subprocess.Popen([sys.executable, "-P", "copy.py"], cwd=tmp_path) for _ in range(3)]
    assert [copy.wait() for copy in copies] == [0, 0, 0]


def test_imports_do_not_wait_for_the_lock(tmp_path):

    with Path(tmp_path, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        source = "from simdesk_fakes.shortcuts.exclusive import run_exclusively; run_exclusively('lock')\nimport httpx"
        subprocess.run([sys.executable, "-c", source], cwd=tmp_path, check=True, timeout=60)
