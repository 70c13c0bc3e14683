"""Runs a stand-in program: `launch.py NAME ARGUMENT...`."""

import importlib
import os.path
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    import simdesk_fakes
    from simdesk_fakes.client import DesktopError, Unsupported, report_unsupported

    name = sys.argv[1]
    try:
        if name in simdesk_fakes.MISSING:
            raise Unsupported("at all")
        importlib.import_module(f"simdesk_fakes.{name.replace('-', '_')}").main(sys.argv[2:])
    except Unsupported as error:
        reason = f"simdesk does not simulate {name} {error}"
        report_unsupported(reason, error.lost_action)
        sys.exit(reason)
    except (DesktopError, OSError) as error:
        sys.exit(f"{name}: {error}")
