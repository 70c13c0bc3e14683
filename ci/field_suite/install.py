"""Installs a harness's package, unmodified, in an environment of its own."""

import shutil
import subprocess
import sys


def install(environment):
    """Does nothing if the same packages are installed already."""
    folder = environment.folder
    stamp = folder / "installed.txt"
    if stamp.exists() and stamp.read_text() == repr(environment):
        return
    print(f"Installing {environment.package} {environment.version}", file=sys.stderr, flush=True)
    if folder.exists():
        shutil.rmtree(folder)
    for command in _npm_commands(environment) if environment.npm else _uv_commands(environment):
        subprocess.run(command, check=True, stdout=sys.stderr)
    stamp.write_text(repr(environment))


def _npm_commands(environment):
    package = f"{environment.package}@{environment.version}"
    return [["npm", "install", "--silent", "--no-audit", "--prefix", environment.folder, package, *environment.extras]]


def _uv_commands(environment):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    create = [*uv, "venv", "--python", sys.executable, environment.folder]
    add = [*uv, "pip", "install", "--compile-bytecode", "--python", environment.folder]
    package = f"{environment.package}=={environment.version}"
    if environment.declared_dependencies:
        return [create, [*add, package, *environment.extras]]
    return [create, [*add, "--no-deps", package], [*add, *environment.extras]]
