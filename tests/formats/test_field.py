"""The smallest harness of the field suite, which has a text format of its own."""

import subprocess
import sys

from tests.conftest import ROOT


def test_a_published_harness_completes_the_task_with_no_configuration(tmp_path):
    command = [sys.executable, "-m", "ci.field_suite", "ui-tars-sdk", "--out", tmp_path]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert table.endswith("| score 1.00, `cache.prefix` |\n")
