"""Installs other people's harnesses for the tests, each in its own environment under the folder given."""

import subprocess
import sys
from pathlib import Path

HARNESSES = {"cua": "cua-agent==0.8.4"}

for name, requirement in HARNESSES.items():
    folder = Path(sys.argv[1]) / name
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, requirement], check=True)
