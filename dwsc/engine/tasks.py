"""Running a function over items as Dask tasks, on embedded threads or on a cluster."""

import copy
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import parse_bytes
from threadpoolctl import ThreadpoolController

from dwsc import __version__
from dwsc.base.errors import InputError, WorkError
from dwsc.base.fingerprints import task_fingerprint
from dwsc.base.options import check_options
from dwsc.engine.settings import EngineSettings
from dwsc.engine.warnings import collect, collecting_warnings

if TYPE_CHECKING:
    from distributed import Client

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)
_DEFAULT_TASK_MEMORY = 750_000_000
_LIBRARIES_MEMORY = 300_000_000
_USABLE_WORKER_MEMORY = 0.6  # a Dask worker stops taking tasks well before its limit
_MOST_RESULTS_HELD = 32
_MOST_OVERLAPPING = 8
_THREADS_A_WORKFLOW = 8  # which even a modest scan has blocks for
_active: ContextVar["Engine"] = ContextVar("engine")


class KeptResults(Protocol):
    """Where the results of tasks outlast a run. See `engine.journal`."""

    def load(self, keys: Sequence[str]) -> dict[str, Any]: ...

    def save(self, key: str, result: Any) -> None: ...


@dataclass
class Engine(EngineSettings):
    """Where work runs. Inside `with Engine(...):`, every workflow uses it.

    Parameters
    ----------
    progress : callable, optional
        Called as `progress(step, done, total)` whenever a task finishes.
    workers : int, optional
        The number of embedded threads. The default is one a core.
    memory_limit : str or int, optional
        The memory of all workers together, as "4GB" or in bytes. It sets the block size.
    scheduler : str, optional
        The address of a Dask scheduler. Without it, work goes to DASK_SCHEDULER_ADDRESS or the
        active `distributed.Client`, or else to the embedded threads.
    wait_for_workers : float, default 600
        How many seconds to wait while a scheduler has no worker.

    Examples
    --------
    >>> with Engine(workers=2, memory_limit="4GB") as engine:
    ...     engine.map("Taking sizes", abs, [-1, 2, -3])
    [1, 2, 3]
    """

    progress: Callable[[str, int, int], None] = lambda step, done, total: None
    journal: KeptResults | None = field(default=None, init=False)
    _exits: ExitStack = field(default_factory=ExitStack, init=False, repr=False)

    def __post_init__(self) -> None:
        check_options(self)
        if isinstance(self.memory_limit, str):
            try:
                self.memory_limit = parse_bytes(self.memory_limit)
            except ValueError:
                raise InputError(
                    f"`memory_limit` is {self.memory_limit!r}; write it as 4GB."
                ) from None

    def __enter__(self) -> Self:
        self._exits.callback(_active.reset, _active.set(self))
        return self

    def __exit__(self, *error: object) -> None:
        vars(self).pop("client", None)
        self._exits.close()

    @cached_property
    def client(self) -> "Client | None":
        """The client of the cluster, or None for embedded threads."""
        if address := self.scheduler or os.environ.get("DASK_SCHEDULER_ADDRESS"):
            from dwsc.engine.cluster import connect

            client = connect(address)
            self._exits.callback(client.close)
            return client
        if self.workers is None and "distributed" in sys.modules:
            with suppress(ValueError):
                return sys.modules["distributed"].default_client()
        return None

    @property
    def threads(self) -> int:
        """How many tasks run at once."""
        if self.client:
            return sum(worker["nthreads"] for worker in self._cluster_workers())
        return self.workers or CPU_COUNT

    @property
    def task_memory(self) -> int:
        """The bytes that one task may hold."""
        if self.memory_limit is not None:
            return max(int(self.memory_limit) - _LIBRARIES_MEMORY, 0) // self.threads
        limits = [
            _USABLE_WORKER_MEMORY * worker["memory_limit"] / worker["nthreads"]
            for worker in self._cluster_workers()
            if worker["memory_limit"]
        ]
        return int(min([_DEFAULT_TASK_MEMORY, *limits]))

    def _cluster_workers(self) -> list[dict]:
        if not self.client:
            return []
        from dwsc.engine.cluster import await_workers

        return list(await_workers(self.client, self.wait_for_workers).values())

    def map(
        self,
        step: str,
        function: Callable[[Item], Any],
        items: Sequence[Item],
        keep_going: bool = False,
    ) -> list:
        """Apply a function to each item, as one task each, and return the results in order.

        Parameters
        ----------
        step : str
            What the progress bar calls the work. With the fingerprints of the function and of
            an item, it makes the key of a task.
        function : callable
            It is sent to a cluster once, so bind large data to it with `functools.partial`.
        items : sequence
            The argument of each call.
        keep_going : bool, default False
            Give a task that kills its workers a `WorkError` as its result, instead of raising it.
        """
        name = re.sub(r"\W", "_", step.lower())  # keys name the journal's files
        identity = task_fingerprint(function)
        keys = [f"{name}-{task_fingerprint(identity, item)}" for item in items]
        total = len(set(keys))
        results = self.journal.load(keys) if self.journal else {}
        pending = {key: item for key, item in zip(keys, items, strict=True) if key not in results}

        def finish(key: str, outcome: _Outcome | WorkError, *_: object) -> None:
            if key not in pending:  # it is the input that the tasks share
                return
            if isinstance(outcome, WorkError):
                if not keep_going:
                    raise outcome
                results[key] = outcome
            else:
                results[key] = outcome.result
                self._pass_on(outcome.warnings)
                if self.journal:
                    self.journal.save(key, outcome.result)
            self.progress(step, len(results), total)

        if pending:
            self.progress(step, len(results), total)
            graph = self._graph(f"{name}_input-{identity}", function, pending)
            self._run_graph(graph, list(pending), finish)
        return [results[key] for key in keys]

    def stream(
        self, step: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """As `map`, for results that are too large to hold together. No journal keeps them.

        Parameters
        ----------
        step, function, items
            As for `map`.
        """
        at_once = min(4 * self.threads, _MOST_RESULTS_HELD)
        quiet = copy.copy(self)
        quiet.journal = None
        quiet.progress = lambda step, done, total: None
        for first in range(0, len(items), at_once):
            results = quiet.map(step, function, items[first : first + at_once])
            for done, result in enumerate(results, first + 1):
                yield result
                self.progress(step, done, len(items))

    def overlap(self, workflow: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run a workflow that has tasks of its own for each item, and return the results in order.

        On a cluster several run at once, so that the workers have the tasks of one while another
        waits for its last block or for the driver.

        Parameters
        ----------
        workflow : callable
            It is called here, and not on a worker.
        items : sequence
            The argument of each call.
        """
        if len(items) < 2 or not self.client:
            return [workflow(item) for item in items]
        pool = ThreadPoolExecutor(min(2 + self.threads // _THREADS_A_WORKFLOW, _MOST_OVERLAPPING))
        try:
            # Held throughout, since overlapping steps would restore each other's limits.
            with _thread_pools(len(sys.modules)).limit(limits=1):
                futures = [pool.submit(copy_context().run, workflow, item) for item in items]
                return [future.result() for future in futures]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _pass_on(self, warnings: list[str]) -> None:
        """Make a task's warnings those of its caller. A thread has logged them here already."""
        if self.client:
            for message in warnings:
                log.warning("%s", message)
        else:
            collect(warnings)

    def _graph(self, shared_key: str, function: Callable, items: dict[str, Any]) -> dict[str, Any]:
        # The scheduler would place a few tasks all on the worker that holds their common input.
        is_shared = len(items) > 2 * self.threads
        source = TaskRef(shared_key) if is_shared else DataNode(None, function)
        terms = __version__, self.task_memory, self.client is not None
        graph: dict[str, Any] = {
            key: Task(key, _run_task, *terms, source, DataNode(None, item))
            for key, item in items.items()
        }
        if is_shared:
            graph[shared_key] = DataNode(shared_key, function)
        return graph

    def _run_graph(self, graph: dict[str, Any], keys: list[str], finish: Callable) -> None:
        # Threads inside BLAS would compete with the tasks, and their number changes its rounding.
        with _thread_pools(len(sys.modules)).limit(limits=1):
            if self.client:
                from dwsc.engine.cluster import run_graph

                run_graph(self.client, graph, keys, self.wait_for_workers, finish)
            else:
                after_each_task = (None, None, None, finish, None)
                with ThreadPoolExecutor(self.threads) as pool:
                    dask.threaded.get(graph, keys, pool=pool, callbacks=[after_each_task])


@lru_cache(1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


class _InsideTask(Engine):
    """What a task's own `run_tasks` calls use: its thread, and its share of memory."""

    client = None

    def map(
        self,
        step: str,
        function: Callable[[Item], Any],
        items: Sequence[Item],
        keep_going: bool = False,
    ) -> list:
        return [function(item) for item in items]


class _Outcome(NamedTuple):
    result: Any
    warnings: list[str]


def _run_task(
    version: str, memory: int, on_cluster: bool, function: Callable[[Item], Any], item: Item
) -> _Outcome:
    if version != __version__:
        raise InputError(
            f"dwsc is {__version__} on a worker, but {version} here. Install the same."
        )
    if on_cluster:
        _thread_pools(len(sys.modules)).limit(limits=1)
    engine = _InsideTask(workers=1, memory_limit=memory + _LIBRARIES_MEMORY)
    with engine, collecting_warnings() as warnings:
        return _Outcome(function(item), warnings)


@contextmanager
def current_engine() -> Iterator[Engine]:
    """The enclosing engine, or a default one."""
    if engine := _active.get(None):
        yield engine
    else:
        with Engine() as engine:
            yield engine


def run_tasks(step: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`Engine.map` on the current engine. Inside a task, the items run one by one where it does."""
    with current_engine() as engine:
        return engine.map(step, function, items)


def in_batches(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """Small items of work in batches of at `most` so many, but enough to keep all workers busy."""
    with current_engine() as engine:
        size = min(max(len(items) // (4 * engine.threads), 1), most)
    return [items[first : first + size] for first in range(0, len(items), size)]
