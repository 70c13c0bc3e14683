"""Runs every `simdesk` command in the docs' `sh` and `console` blocks."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = [(page, text) for page in PAGES for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]
    return [pytest.param(text, id=page.name) for page, text in found]


@pytest.fixture
def typed(cli):
    shutil.copytree(ROOT / "docs", "docs")
    return lambda line: cli(
        *[sys.executable if word == "python" else word for word in shlex.split(line, comments=True)[1:]]
    )


@pytest.mark.parametrize("block", [block for block in blocks("sh") if re.search("^simdesk ", block.values[0], re.M)])
def test_commands_succeed(typed, block):
    for line in re.findall("^simdesk .*", block, re.M):
        outcome = typed(line)
        assert outcome.status == 0 and "inconclusive" not in outcome.out, outcome.out + outcome.err


@pytest.mark.parametrize("block", blocks("console"))
def test_transcripts_are_true(typed, block):
    command, _, output = block.partition("\n")
    outcome = typed(command.removeprefix("$ "))
    # An image's key hashes its bytes, and those vary with the compressor.
    shown, printed = (re.sub(r"\b[0-9a-f]{8}\b", "", text) for text in (output, outcome.out + outcome.err))
    assert printed == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
