"""Tests the page's elements in a real Chromium."""

import json
import socket
import sys
from pathlib import Path

import pytest

from simdesk.core.scenario.case import Case
from simdesk.core.scenario.file import load_scenario
from simdesk.runner.command import CommandHarness
from simdesk.simulation.simulation import Simulation

SCENARIO = f"""
task: Fill it in.
kind: site
windows:
  - title: Order
    content:
      - {{textbox: Street, value: Old}}
      - {{textarea: Notes, rows: 2}}
      - checkbox: Gift
      - {{dropdown: Size, items: [Small, Large], value: Small}}
      - {{radio: Delivery, items: [Standard, Express], value: Standard}}
      - {{list: Rows, rows: 3, items: {[f"Row {number}" for number in range(40)]}}}
      - {{button: Pay, enabled: false}}
      - {{button: Ask, on_click: [{{open: Question}}]}}
  - {{title: Question, kind: dialog, open: false, content: [{{label: "<i>Sure?</i>"}}]}}
goals:
  - {{textbox: Street, value: 7 <b>Quay</b> Road}}
  - {{textarea: Notes, value: "Zoë🙂\\n"}}
  - {{checkbox: Gift, checked: true}}
  - {{dropdown: Size, value: Large}}
  - {{radio: Delivery, value: Express}}
  - {{item: Row 30, selected: true}}
"""


def test_selectors_reach_the_simulation_and_nothing_else(tmp_path, require_programs):
    require_programs("chromium")
    (tmp_path / "order.yaml").write_text(SCENARIO)
    simulation = Simulation(Case(scenario=load_scenario(tmp_path / "order.yaml")))
    with socket.create_server(("127.0.0.1", 0)) as other_server:
        other_url = f"http://127.0.0.1:{other_server.getsockname()[1]}/"
        argv = [sys.executable, str(Path(__file__).with_name("page_probe.py")), "{cdp}", other_url]
        ending = CommandHarness(argv)(simulation)
        other_server.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_server.accept()
    assert ending.kind == "finished", ending.output
    found, nodes = json.loads(ending.output), simulation.desktop.true_nodes()
    assert [goal for goal in simulation.case.scenario.goals if not goal.is_met(nodes)] == []
    for line in ('"Street": 7 <b>Quay</b> Road', '"Gift" [checked]', '"Large" [selected]', '"Pay" [disabled]'):
        assert line in found["snapshot"]
    assert "<i>Sure?</i>" in found["dialog"] and "intercepts pointer events" in found["covered"] and found["elsewhere"]
