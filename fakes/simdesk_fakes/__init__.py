"""What runs inside a harness's own environment. Standard library only, Python 3.9 and later."""

PROGRAMS = ("xdotool", "scrot")
"""Each has a module of its name, with a `main(arguments)`."""
