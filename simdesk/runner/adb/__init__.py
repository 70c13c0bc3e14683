"""Shows a simulation as an Android device behind adb. All state stays in the simulation.

The `adb` stand-in and the socket protocol (`protocol`) both call the one route in `route`. `shell` parses a command
line as the device's shell does, and runs the programs of `input_program`, `screen_programs`, `system_programs` and
`file_programs` on a `Phone`.
"""
