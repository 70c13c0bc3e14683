"""simdesk's MCP server over standard input and output: `python -m simdesk_fakes.mcp_stdio`."""

import sys

from simdesk_fakes.client import call

if __name__ == "__main__":
    for line in sys.stdin.buffer:
        if line.strip() and (answer := call("/mcp", line)):
            sys.stdout.buffer.write(answer + b"\n")
            sys.stdout.buffer.flush()
