"""Runs a harness against a simulation, and returns the trace.

- episode.py is the entry point.
- A harness is a command (command.py), a Python function of the user's (sim.py), or one that ships with
  simdesk (built_in.py).
- launch.py says how to start one run, and fork_server.py and process_reports.py do that for a Python command.
- options.py and project.py read the settings.
- server/ exposes the simulation over HTTP, and x11/ shows it on an X display.
- isolation/ keeps the harness away from real vendors, credentials and devices.
"""
