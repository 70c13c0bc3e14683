"""Injects a case's faults into the desktop and the provider.

`driver` injects faults into input, screenshot and accessibility tree calls, and `desktop` has the faults that change
the windows. `http` injects API errors and broken connections. `replies`, `arguments`, `cuts` and `stop_reasons` alter
the model's replies, and `reply_injector` applies those. `edge_actions` lists unusual actions for the model to ask for.
"""
