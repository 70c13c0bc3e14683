"""Runs a fuzz campaign's jobs in this process, in a pool of local processes, or on a Dask cluster."""

import contextlib
import multiprocessing
import multiprocessing.util
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

from simdesk_fakes.shortcuts.warm_up import keep_freed_memory

from simdesk.core.errors import SetupError, require
from simdesk.fuzz.case_runner import CaseRunner, OutOfTime
from simdesk.process import worker
from simdesk.process.scope import ProcessScope
from simdesk.process.signals import exit_despite_threads, termination_signals
from simdesk.runner.from_options import open_harness, open_policy
from simdesk.runner.launch import Launch
from simdesk.runner.options import Options
from simdesk.runner.user_modules import using_user_modules

Job = Callable[[CaseRunner], Any]

_CONNECT_SECONDS = 10
_SUBPROCESS_LOCK = threading.Lock()
_WORKER_COMMAND = [sys.executable, "-m", worker.__name__]
_WORKER_PIPES: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


class PendingJob(Protocol):
    """The part of a future's interface that a campaign uses."""

    def result(self) -> Any: ...

    def cancel(self) -> bool:
        """Returns whether the job is now certain never to start."""


class JobExecutor(NamedTuple):
    """Where a campaign runs its jobs. Each gets a `CaseRunner` that starts the harness as the `Launch` says."""

    submit: Callable[[Job, Launch], PendingJob]
    run_fresh: Callable[[Job, Launch], Any]
    """Returns the result of a job whose harness has nothing left over from earlier runs, as far as that is possible."""
    workers: int = 1


class _DeferredJob(NamedTuple):
    """A job that runs in this process when its result is asked for."""

    runner: CaseRunner
    job: Job
    launch: Launch

    def result(self) -> Any:
        return self.job(self.runner.with_launch(self.launch))

    def cancel(self) -> bool:
        return True


def in_process_executor(runner: CaseRunner) -> JobExecutor:
    return JobExecutor(partial(_DeferredJob, runner), lambda job, launch: job(runner.with_launch(launch)))


def results_in_order(executor: JobExecutor, jobs: Iterable[Job], launch: Launch, workers: int) -> Iterator[Any]:
    """Yields the result of each job, or its `OutOfTime`. With one worker, only one job runs at a time."""
    submitted = (executor.submit(job, launch) for job in jobs)
    for pending in list(submitted) if workers > 1 else submitted:
        try:
            yield pending.result()
        except OutOfTime as out_of_time:
            yield out_of_time


@contextlib.contextmanager
def open_executor(options: Options) -> Iterator[JobExecutor]:
    """Opens the executor that the options ask for, and shuts it down afterwards."""
    workers = options.workers or len(os.sched_getaffinity(0))
    with open_policy(options) as policy, open_harness(options) as harness, contextlib.ExitStack() as stack:
        if options.dask:
            executor = stack.enter_context(_cluster(options))
        elif workers > 1:
            executor = stack.enter_context(_pool(options, workers))
        else:
            executor = in_process_executor(CaseRunner(harness, policy))
        if not options.command:
            # A command gets a new process for each run anyway. A function needs a new Python for that.
            submit = executor.submit
            executor = executor._replace(
                run_fresh=lambda job, launch: submit(partial(_run_in_new_python, options, job), launch).result()
            )
        yield executor


def _run_in_new_python(options: Options, job: Job, runner: CaseRunner) -> object:
    with ProcessScope() as scope, scope.running_process(_WORKER_COMMAND, _worker_env(), **_WORKER_PIPES) as process:
        new_python = worker.Worker(process)
        try:
            new_python.submit(partial(_run_last_job, options, job, runner.launch))
            return new_python.result()
        except worker.WorkerDied:
            raise SetupError("a worker process died; with `simdesk replay` you will see why") from None


class _JobRunner:
    """Keeps a worker process's harness from job to job.

    Jobs run one at a time, because HTTP interception applies to the whole process.
    """

    def __init__(self) -> None:
        self.lock, self.stack = threading.Lock(), contextlib.ExitStack()
        self.options: Options | None = None
        self.runner: CaseRunner
        self.is_busy = self.is_shutting_down = False

    def run(self, options: Options, job: Job, launch: Launch) -> object:
        with self.lock:
            if self.is_shutting_down:
                return None
            self.is_busy = True
            try:
                if options != self.options:
                    self._open_harness(options)
                with using_user_modules(options):
                    return job(self.runner.with_launch(launch))
            finally:
                self.is_busy = False

    def _open_harness(self, options: Options) -> None:
        """Closes the previous harness, and opens the one that `options` names."""
        self.stack.close()
        # A pool's worker exits without running `atexit` functions, but it does run these finalizers.
        multiprocessing.util.Finalize(None, self.stack.close, exitpriority=0)
        with open_policy(options) as policy:
            self.options, self.runner = options, CaseRunner(self.stack.enter_context(open_harness(options)), policy)

    def shut_down(self, *_: object) -> None:
        """Handles a termination signal: refuses further jobs, and interrupts the current one.

        Only the first signal interrupts, so that a second cannot cut the cleanup short.
        """
        should_interrupt = self.is_busy and not self.is_shutting_down
        self.is_shutting_down = True
        # This returns at once. It forces an exit a few seconds later, if the harness has left threads running.
        exit_despite_threads(0)
        if should_interrupt:
            raise KeyboardInterrupt


_JOB_RUNNER = _JobRunner()


def _run_job(options: Options, job: Job, launch: Launch) -> object:
    return _JOB_RUNNER.run(options, job, launch)


def _run_last_job(options: Options, job: Job, launch: Launch) -> object:
    with _JOB_RUNNER.stack:
        return _run_job(options, job, launch)


def _executor_for(submit: Callable[[Job, Launch], PendingJob], workers: int) -> JobExecutor:
    return JobExecutor(submit, lambda job, launch: submit(job, launch).result(), workers)


@contextlib.contextmanager
def _pool(options: Options, workers: int) -> Iterator[JobExecutor]:
    earlier_children = set(multiprocessing.active_children())
    # A forked worker would otherwise inherit the buffered output, and print it again.
    sys.stdout.flush()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _init_worker) as pool:
        try:
            # The first job makes the pool fork. Later, the workers would inherit pipes that must close.
            pool.submit(int)
            yield _executor_for(lambda job, launch: pool.submit(_run_job, options, job, launch), workers)
        except BrokenExecutor:
            raise SetupError("a worker process died; with --workers 1 you will see why") from None
        finally:
            for process in set(multiprocessing.active_children()) - earlier_children:
                process.terminate()


def _init_worker() -> None:
    keep_freed_memory()
    for signal_number in termination_signals():
        signal.signal(signal_number, _JOB_RUNNER.shut_down)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Ends this worker when its parent dies. A pool's workers would otherwise outlive a campaign that is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        # The signal interrupts the current job, which releases the lock.
        os.kill(os.getpid(), signal.SIGTERM)
        with _JOB_RUNNER.lock:
            _JOB_RUNNER.stack.close()
            os._exit(1)


class _DaskJob(NamedTuple):
    future: Any

    def result(self) -> Any:
        return self.future.result()

    def cancel(self) -> bool:
        """Does nothing, since Dask does not tell whether a job has started. Its deadline ends it instead."""
        return False


@contextlib.contextmanager
def _cluster(options: Options) -> Iterator[JobExecutor]:
    require("dask")
    import distributed

    try:
        client = distributed.Client(options.dask, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError(f"no Dask scheduler answers at {options.dask}: {error}") from None
    with client:
        if not (workers := len(client.nthreads())):
            raise SetupError(f"the Dask cluster at {options.dask} has no workers")

        def submit(job: Job, launch: Launch) -> _DaskJob:
            # Without `pure=False`, Dask would reuse the result of an equal job.
            return _DaskJob(client.submit(_call_in_subprocess, partial(_run_job, options, job, launch), pure=False))

        try:
            yield _executor_for(submit, workers)
        except (distributed.KilledWorker, worker.WorkerDied):
            raise SetupError("a case kills the process that runs it; without --dask you will see why") from None
        except Exception as error:
            # Dask cancels every job when it loses its scheduler, and later calls fail in various ways.
            if isinstance(error, CancelledError | distributed.comm.CommClosedError) or client.status != "running":
                raise SetupError(f"the Dask scheduler at {options.dask} went away or was restarted") from None
            raise


def _call_in_subprocess(call: Callable[[], object]) -> object:
    """Runs a job for a Dask worker in a subprocess, because a harness's virtual time would stall Dask's timers."""
    with _SUBPROCESS_LOCK:
        try:
            _subprocess().submit(call)
            return _subprocess().result()
        except worker.WorkerDied:
            _subprocess.cache_clear()
            raise


@cache
def _subprocess() -> worker.Worker:
    """Returns this Dask worker's subprocess, which exits with the worker because its standard input then closes."""
    return worker.Worker(subprocess.Popen(_WORKER_COMMAND, env=_worker_env(), **_WORKER_PIPES))


def _worker_env() -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
