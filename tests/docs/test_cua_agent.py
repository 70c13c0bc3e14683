"""cua-agent from PyPI gives what docs/harnesses.md says that it gives."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def printed_command(cli, third_party_python):
    """The words after `simdesk`, in a folder where the page's line for the installation has already run."""
    page = (DOCS / "harnesses.md").read_text()
    install, command = re.search(r"^(python -m venv cua.*)\n(simdesk .*)", page, re.M).groups()
    assert f'"{install.split()[-1]}"' in (DOCS.parent / "ci" / "third_party.py").read_text()
    Path("cua").symlink_to(Path(third_party_python("cua")).parents[1])
    shutil.copytree(DOCS, "docs")
    return shlex.split(command)[1:]


def failed_checks(outcome):
    return [verdict["check"] for verdict in outcome.run["verdicts"] if verdict["status"] == "fail"]


def test_the_command_as_printed_fails_only_on_its_history(cli, printed_command):
    outcome = cli(*printed_command)
    assert outcome.status == 1 and "score 1.00" in outcome.out
    assert re.findall(r"^ +(\S+) at request \d+:", outcome.out, re.M) == ["context.history"]


@pytest.mark.parametrize(("scenario", "failures"), [("expense-form", ["context.history"]), ("inbox-6", [])])
def test_on_a_small_screen(cli, printed_command, scenario, failures):
    outcome = cli("run", "--json", "--screen", "1024x768", scenario, *printed_command[2:])
    assert (failed_checks(outcome), outcome.run["score"], outcome.status) == (failures, 1, len(failures))
