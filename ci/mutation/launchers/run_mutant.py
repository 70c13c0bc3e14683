"""Runs the launcher that `argv[1]` names, with one function replaced by the mutant in the file `argv[2]`, if any.

The replacement is made after the imports, so that one fork server serves all of a harness's mutants.
"""

import functools
import importlib
import inspect
import marshal
import sys
from pathlib import Path

launcher = importlib.import_module(sys.argv[1])
if data := Path(sys.argv[2]).read_bytes():
    code = marshal.loads(data)
    module = next(module for module in [*sys.modules.values()] if vars(module).get("__file__") == code.co_filename)
    function = functools.reduce(getattr, code.co_qualname.split("."), module)
    inspect.unwrap(getattr(function, "__func__", function)).__code__ = code
launcher.main()
