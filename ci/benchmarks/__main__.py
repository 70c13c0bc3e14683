import importlib
import os
import platform
import sys

NAMES = ["desktop"]

print(
    f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
)
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}")
    importlib.import_module(f"ci.benchmarks.{name}").main()
