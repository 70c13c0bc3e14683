"""Runs Self-Operating Computer's plain GPT-4o mode. It has a fixed limit of 11 requests, and reports no failure."""

import contextlib
import os
import sys
import tempfile
from unittest.mock import Mock

# Only its other modes use these.
sys.modules.update({name: Mock() for name in ("easyocr", "ultralytics", "ollama", "pkg_resources")})
sys.modules.update({name: Mock() for name in ("google", "google.generativeai")})

from operate.operate import main  # noqa: E402

# It saves its screenshots in the working folder.
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    main("gpt-4", terminal_prompt=os.environ["SIMDESK_TASK"])
