"""The HTTP routes through which a harness uses a simulation.

- router.py dispatches each request: to simdesk's own desktop routes (routes.py), to the MCP or OSWorld interface
  (mcp.py, osworld.py), or to the provider.
- stand_ins.py installs the fake programs that call these routes, programs.py runs some of them, and clock_file.py
  shares the virtual time with them.
- episodes.py adds the routes of `simdesk serve`.
"""
