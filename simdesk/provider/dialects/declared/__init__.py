"""Implements the dialect of a `ReplyFormat`, whose calls are written from templates.

The model, the faults and the trust guard all work on plain calls, with JSON arguments under the standard names. Only
the last step writes those in the format. So everything that works for a function tool works for every format.
"""
