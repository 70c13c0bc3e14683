"""What runs inside a harness's own environment. Standard library only, Python 3.9 and later."""

PROGRAMS = ("xdotool", "scrot")
"""Each has a module of its name, with a `main(arguments)`."""

MISSING = ("xclip", "xsel")
"""These only report that they were called, so that a paste which finds nothing is not held against the harness."""
