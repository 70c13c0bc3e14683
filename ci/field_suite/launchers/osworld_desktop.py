"""Connects OSWorld's `DesktopEnv` to simdesk's guest server, in place of a virtual machine."""

import importlib
import os
import sys
from unittest.mock import Mock
from urllib.parse import urlsplit

SIZE = WIDTH, HEIGHT = int(os.environ["WIDTH"]), int(os.environ["HEIGHT"])
# These start virtual machines, set up and score the benchmark's tasks, or reach other vendors.
UNUSED = ["desktop_env.providers", "desktop_env.controllers.setup", "desktop_env.evaluators"]
UNUSED += ["dashscope", "google.generativeai", "groq", "tiktoken"]
sys.modules.update({name: Mock() for name in UNUSED})


def connect(action_space="pyautogui"):
    machine = Mock()
    machine.get_ip_address.return_value = urlsplit(os.environ["SIMDESK_URL"]).netloc + ":0:0:0"  # Three unused ports.
    module = importlib.import_module("desktop_env.desktop_env")
    module.create_vm_manager_and_provider = lambda *args, **kwargs: (Mock(), machine)
    return module.DesktopEnv("docker", action_space=action_space, screen_size=SIZE, require_a11y_tree=False)
