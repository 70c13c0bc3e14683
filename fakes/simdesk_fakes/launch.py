"""Runs a stand-in program: `launch.py NAME ARGUMENT...`.

The scripts named `xdotool`, `scrot` and so on, which simdesk puts on the harness's `PATH`, start this file unless
simdesk runs the program for them (see `programs/in_simdesk.bash`).
"""

import os.path
import sys

if __name__ == "__main__":
    # Make the package `simdesk_fakes` importable, although this file runs as a script.
    sys.path[0:0] = [os.path.dirname(os.path.dirname(__file__))]
    from simdesk_fakes.programs import ProgramBackend

    sys.exit(ProgramBackend().run(sys.argv[1], sys.argv[2:]))
