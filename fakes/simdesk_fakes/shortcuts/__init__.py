"""Holds the code that makes a harness's runs faster without changing what the harness does.

- `import_observer` learns in one run which modules may be imported ahead. `fork_server` then imports those once, has
  `warm_up` finish their lazy set-up, and forks for each case.
- `inline_programs` answers `xdotool` and the other stand-ins without starting a process, for the command lines that
  `shell_lines` is sure of.
- `pillow_cache` keeps resized and encoded screenshots from case to case.
- `node_start.cjs` is the one shortcut for Node: it saves compiling.
- `exclusive` lets the processes that confirm findings start together, and still run alone.
- `resource_observer` lists the files and ports that two copies of the harness would compete for.

simdesk asks for these in a JSON file, the *launch file*, whose path is in $SIMDESK_LAUNCH. `startup` reads it, and
`run_setup` applies it.
"""
