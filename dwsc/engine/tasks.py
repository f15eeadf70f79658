"""Running a function over items as Dask tasks, on embedded threads or on a cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import parse_bytes
from threadpoolctl import threadpool_limits

from dwsc.engine.settings import EngineSettings
from dwsc.errors import InputError
from dwsc.fingerprints import fingerprint
from dwsc.options import check_options

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEFAULT_TASK_MEMORY = 750_000_000
_CONNECT_SECONDS = 10
_active: ContextVar["Engine"] = ContextVar("engine")
_inside_task = ContextVar("inside_task", default=False)


@dataclass
class Engine(EngineSettings):
    """Where work runs. Inside `with Engine(...):`, every workflow uses it.

    `scheduler` is the address of a Dask scheduler. Without it, work goes to DASK_SCHEDULER_ADDRESS or the active
    `distributed.Client`, or else to `workers` threads (one a core), whose blocks fit `memory_limit` together.
    `progress(step, done, total)` is called as tasks finish.
    """

    progress: Callable[[str, int, int], None] = lambda step, done, total: None
    _exits: ExitStack = field(default_factory=ExitStack, init=False, repr=False)
    _client: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.scheduler = self.scheduler or os.environ.get("DASK_SCHEDULER_ADDRESS")
        check_options(self)
        if isinstance(self.memory_limit, str):
            try:
                self.memory_limit = parse_bytes(self.memory_limit)
            except ValueError:
                raise InputError(f"--memory-limit is {self.memory_limit!r}; write it as 4GB.") from None

    def __enter__(self) -> Self:
        self._exits.callback(_active.reset, _active.set(self))
        return self

    def __exit__(self, *error: object) -> None:
        self._client = None
        self._exits.close()

    @property
    def threads(self) -> int:
        client = self._cluster()
        return max(sum(client.nthreads().values()), 1) if client else self.workers or CPU_COUNT

    @property
    def task_memory(self) -> int:
        """The bytes that one task may hold."""
        return _DEFAULT_TASK_MEMORY if self.memory_limit is None else int(self.memory_limit) // self.threads

    def map(self, step: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item. It travels to a worker once, so bind large data to it with `partial`.

        A task's key is the `step` and the fingerprint of the function and its item.
        """
        name, identity = step.lower().replace(" ", "_"), fingerprint(function)
        shared = f"{name}_input-{identity}"
        keys = [f"{name}-{fingerprint(identity, item)}" for item in items]
        graph: dict[str, Any] = {shared: DataNode(shared, function)}
        for key, item in zip(keys, items, strict=True):
            graph[key] = Task(key, _run, TaskRef(shared), DataNode(None, item))
        finished: set[str] = set()

        def report(key: str, *_: object) -> None:
            if key != shared:
                finished.add(key)
                self.progress(step, len(finished), len(graph) - 1)

        if not keys:
            return []
        self.progress(step, 0, len(graph) - 1)
        with threadpool_limits(1):
            if client := self._cluster():
                return _on_cluster(client, graph, keys, report)
            with ThreadPoolExecutor(self.threads) as pool:
                return list(dask.threaded.get(graph, keys, pool=pool, callbacks=[(None, None, None, report, None)]))

    def _cluster(self) -> Any:
        if self.scheduler and self._client is None:
            from distributed import Client

            try:
                client = Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {self.scheduler}. Check --scheduler.") from error
            self._client = client
            self._exits.callback(client.close)
        if self._client is None and self.workers is None and "distributed" in sys.modules:
            try:
                return sys.modules["distributed"].default_client()
            except ValueError:
                pass
        return self._client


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
    if _inside_task.get():
        return list(map(function, items))
    with current_engine() as engine:
        return engine.map(step, function, items)


def _run(function: Callable[[Item], Result], item: Item) -> Result:
    # Threads inside BLAS would compete with the tasks, and their number changes its rounding.
    threadpool_limits(1)
    token = _inside_task.set(True)
    try:
        return function(item)
    finally:
        _inside_task.reset(token)


def _on_cluster(client: Any, graph: dict[str, Any], keys: list[str], report: Callable[[str], None]) -> list:
    from distributed import as_completed

    futures = client.get(graph, keys, sync=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            if future.status != "finished":
                future.result()
            report(future.key)
        return client.gather(futures)
    finally:
        for future in futures:
            future.release()
