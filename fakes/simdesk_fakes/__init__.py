"""What runs inside a harness's own environment. Standard library only, Python 3.9 and later."""
