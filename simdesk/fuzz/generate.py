"""Generates random cases with Hypothesis, in a subprocess.

In a subprocess the cases depend only on the seed. In this process Hypothesis would also use constants from the user's
modules, and the settings of any test that is running.
"""

import contextlib
import gc
import itertools
import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from functools import cached_property, partial

from simdesk.core.errors import SetupError
from simdesk.core.scenario.case import Case
from simdesk.process import worker
from simdesk.process.scope import ProcessScope

_BATCH_SIZE = 99


class CaseGenerator(contextlib.ExitStack):
    """Draws up to `count` random variations of `bases`, or of the inbox scenario, with faults of these `kinds`.

    A seed stands for an endless sequence of cases, of which the first `start` are left out. The work begins at once,
    in the background, and each further batch is generated while the one before is drawn.
    """

    def __init__(self, bases: Sequence[Case], kinds: Sequence[str], seed: int, count: int, start: int = 0) -> None:
        super().__init__()
        self.kinds, self.count = kinds, count
        self._generate, self._seed = partial(_generate_batch, bases, kinds), seed
        self._start, self._next = start, start
        """The positions in the sequence of the first case, and of the first one that has not been requested."""
        self._cases: deque[Case] = deque()
        self._request_batch()

    @cached_property
    def _worker(self) -> worker.Worker:
        scope = self.enter_context(ProcessScope())
        env, pipe = os.environ | {"HYPOTHESIS_STORAGE_DIRECTORY": str(scope.folder)}, subprocess.PIPE
        command = [sys.executable, "-P", "-m", worker.__name__]
        return worker.Worker(self.enter_context(scope.running_process(command, env, stdin=pipe, stdout=pipe)))

    def _request_batch(self) -> None:
        number, first = divmod(self._next, _BATCH_SIZE)
        end = min(_BATCH_SIZE, first + self._start + self.count - self._next)
        if end > first:
            self._worker.submit(partial(self._generate, f"{self._seed}/{number}", first, end))
            self._next += end - first

    def draw(self) -> Case:
        """Returns the next case. `count` may be lowered between draws, to save generating what is not needed."""
        if not self._cases:
            try:
                self._cases += self._worker.result()
                self._request_batch()
            except Exception as error:
                raise SetupError(f"Hypothesis stopped drawing cases: {error!r}") from None
        return self._cases.popleft()


class _EnoughCases(BaseException):
    """Ends Hypothesis's search. A lower `max_examples` would also change the cases that it starts with."""


def _generate_batch(bases: Sequence[Case], kinds: Sequence[str], seed: str, first: int, end: int) -> list[Case]:
    """Returns a slice of the batch that `seed` stands for."""
    # Collections during the imports and the draws would free little, and take much of the time.
    gc.disable()
    from hypothesis import HealthCheck, Phase, given, settings
    from hypothesis import seed as seeded

    from simdesk.strategies import cases

    base_settings = settings(database=None, deadline=None, derandomize=False, suppress_health_check=list(HealthCheck))
    batch: list[Case] = []

    @seeded(seed)
    @settings(base_settings, max_examples=_BATCH_SIZE + 1, phases=[Phase.generate])
    @given(cases(*bases, kinds=kinds))
    def collect(case: Case) -> None:
        batch.append(case)
        if len(batch) > end:
            raise _EnoughCases

    with contextlib.suppress(_EnoughCases):
        collect()
    gc.enable()
    # Hypothesis always starts with the simplest case, which has been run already. It ends early if there are too few
    # different cases, which are then repeated.
    return [*itertools.islice(itertools.cycle(batch[1:] or batch), first, end)]
