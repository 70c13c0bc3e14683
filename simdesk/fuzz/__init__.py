"""Many runs: a sweep of every fault, drawn cases, and each failure shrunk to a case that replays it."""
