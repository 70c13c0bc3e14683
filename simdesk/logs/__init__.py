"""Foreign logs as traces and cases."""
