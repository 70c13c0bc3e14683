"""A Python command whose slow imports are done once for all its cases."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simdesk_fakes import forks

from simdesk.core.errors import InputError
from simdesk.core.sockets import socket_folder
from simdesk.core.trace import Ending
from simdesk.run.command import Command
from simdesk.run.environment import NOWHERE, environment
from simdesk.serve.stand_ins import with_stand_ins
from simdesk.world.world import World


class Preloaded(contextlib.ExitStack):
    def __init__(self, command: Command, modules: Sequence[str]) -> None:
        super().__init__()
        python, *arguments = command.words
        if (
            "python" not in Path(python).name
            or not arguments
            or (arguments[0][:1] == "-" and arguments[0] not in ("-m", "-c"))
        ):
            raise InputError("--preload needs a command that starts with python, and then a script, -m or -c")
        self._command, self._modules = command, modules
        self._forking: Command | None = None
        self.takes_messages, self.takes_stops = command.takes_messages, command.takes_stops

    def __call__(self, world: World) -> Ending:
        self._forking = self._forking or self._start(world)
        return self._forking(world)

    def _start(self, world: World) -> Command:
        folder = Path(self.enter_context(socket_folder()))
        python, *arguments = self._command.words
        address, pipe = str(folder / "socket"), subprocess.PIPE
        variables = with_stand_ins(environment(os.environ, world, NOWHERE), folder)
        words = [python, "-m", forks.__name__, "serve", address, *self._modules]
        try:
            server = subprocess.Popen(
                words, env=variables, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
            )
        except OSError as error:
            raise InputError(f"cannot run {python}: {error.strerror}") from None
        self.enter_context(server)
        last_words = b""
        for line in server.stdout or ():
            if line == b"ready\n":
                return replace(
                    self._command, words=[sys.executable, "-I", "-S", forks.__file__, "run", address, *arguments]
                )
            last_words = line.strip() or last_words
        raise InputError(last_words.decode(errors="replace"), "--preload")
