"""Runs the benchmarks that are named on the command line, or all of them."""

import os
import platform
import subprocess
import sys

NAMES = [
    "command",
    "fuzz",
    "fuzz_profile",
    "desktop",
    "step",
    "startup",
    "workers",
    "sleeper",
    "provider",
    "cassettes",
    "ablations",
    "traces",
    "scaling",
    "x11",
    "browser",
]

machine = f"{os.cpu_count()} cores, {platform.machine()}, load {os.getloadavg()[0]:.1f}"
print(f"{machine}, Python {platform.python_version()}")
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    # Each gets a process of its own, since pyautogui stays connected to the first display that it meets.
    subprocess.run([sys.executable, "-c", f"from ci.benchmarks.{name} import main; main()"], check=True)
