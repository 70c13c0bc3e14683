"""Derives from a request the formats that its harness may want, as a real model learns the format from its prompt.

Nothing here runs a harness. The result is a `Proposal`: for each action, a ranked list of templates, most of which may
be wrong. `simdesk.runner.format_trials` finds out which of them the harness carries out.

- `snippets` and `shown_calls` find the calls that a prompt shows, as examples or with placeholders.
- `signatures` finds the actions that it only lists, and `styles` writes those like a call that it shows.
- `schema_calls` reads JSON Schemas, and `programs` knows pyautogui and Helium.
- `lexicon` and `parameters` give names and parameters their meaning, and `conventions` reads the coordinate space.
"""
