"""Running a function over items as Dask tasks, on embedded threads or on a cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import parse_bytes
from threadpoolctl import ThreadpoolController

from dwsc import __version__
from dwsc.base.errors import InputError, WorkError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import beside
from dwsc.base.options import check_options
from dwsc.engine.destinations import locked, remove
from dwsc.engine.journal import Journal
from dwsc.engine.settings import EngineSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEFAULT_TASK_MEMORY = 750_000_000
_LIBRARIES_MEMORY = 300_000_000
_active: ContextVar["Engine"] = ContextVar("engine")


@dataclass
class Engine(EngineSettings):
    """Where work runs. Inside `with Engine(...):`, every workflow uses it.

    `scheduler` is the address of a Dask scheduler. Without it, work goes to DASK_SCHEDULER_ADDRESS or the active
    `distributed.Client`, or else to `workers` threads (one a core), which fit in `memory_limit` together.
    `progress(step, done, total)` is called as tasks finish.
    """

    progress: Callable[[str, int, int], None] = lambda step, done, total: None
    journal: Journal | None = field(default=None, init=False)
    _exits: ExitStack = field(default_factory=ExitStack, init=False, repr=False)

    def __post_init__(self) -> None:
        check_options(self)
        if isinstance(self.memory_limit, str):
            try:
                self.memory_limit = parse_bytes(self.memory_limit)
            except ValueError:
                raise InputError(
                    f"--memory-limit is {self.memory_limit!r}; write it as 4GB."
                ) from None

    def __enter__(self) -> Self:
        self._exits.callback(_active.reset, _active.set(self))
        return self

    def __exit__(self, *error: object) -> None:
        vars(self).pop("client", None)
        self._exits.close()

    @cached_property
    def client(self) -> Any:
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
        return (
            sum(worker["nthreads"] for worker in self._workers())
            if self.client
            else self.workers or CPU_COUNT
        )

    @property
    def task_memory(self) -> int:
        """The bytes that one task may hold."""
        if self.memory_limit is not None:
            return max(int(self.memory_limit) - _LIBRARIES_MEMORY, 0) // self.threads
        # A Dask worker stops taking tasks well before its limit.
        limits = [
            0.6 * w["memory_limit"] / w["nthreads"] for w in self._workers() if w["memory_limit"]
        ]
        return int(min([_DEFAULT_TASK_MEMORY, *limits]))

    def _workers(self) -> list[dict]:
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
        """`function` of each item. It is sent to the cluster once, so bind large data to it with `partial`.

        A task's key is the `step` and the fingerprint of the function and its item. With `keep_going`, a task that
        kills its workers gives a WorkError as its result.
        """
        name, identity = step.lower().replace(" ", "_"), fingerprint(function)
        keys = [f"{name}-{fingerprint(identity, item)}" for item in items]
        results, total = self.journal.load(keys) if self.journal else {}, len(set(keys))
        pending = {key: item for key, item in zip(keys, items, strict=True) if key not in results}

        def finish(key: str, result: Any, *_: object) -> None:
            if key in pending:
                if isinstance(result, WorkError) and not keep_going:
                    raise result
                if self.journal:
                    self.journal.save(key, result)
                results[key] = result
                self.progress(step, len(results), total)

        if pending:
            self.progress(step, len(results), total)
            self._run_graph(
                self._graph(f"{name}_input-{identity}", function, pending), list(pending), finish
            )
        return [results[key] for key in keys]

    def _graph(self, shared: str, function: Callable, items: dict[str, Any]) -> dict[str, Any]:
        # The scheduler would place a few tasks all on the worker that holds their common input.
        few = len(items) <= 2 * self.threads
        source = DataNode(None, function) if few else TaskRef(shared)
        about = __version__, self.task_memory, self.client is not None
        graph: dict[str, Any] = {
            key: Task(key, _run, *about, source, DataNode(None, item))
            for key, item in items.items()
        }
        return graph if few else graph | {shared: DataNode(shared, function)}

    def _run_graph(self, graph: dict[str, Any], keys: list[str], finish: Callable) -> None:
        # Threads inside BLAS would compete with the tasks, and their number changes its rounding.
        with _thread_pools(len(sys.modules)).limit(limits=1):
            if self.client:
                from dwsc.engine.cluster import run_graph

                run_graph(self.client, graph, keys, self.wait_for_workers, finish)
            else:
                with ThreadPoolExecutor(self.threads) as pool:
                    dask.threaded.get(
                        graph, keys, pool=pool, callbacks=[(None, None, None, finish, None)]
                    )


@lru_cache(1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


class _InsideTask(Engine):
    """What a task's own `run_tasks` calls use: its thread, and its share of memory."""

    client: Any = None

    def map(
        self,
        step: str,
        function: Callable[[Item], Any],
        items: Sequence[Item],
        keep_going: bool = False,
    ) -> list:
        return list(map(function, items))


def _run(
    version: str, memory: int, on_cluster: bool, function: Callable[[Item], Result], item: Item
) -> Result:
    if version != __version__:
        raise InputError(
            f"dwsc is {__version__} on a worker, but {version} here. Install the same."
        )
    if on_cluster:
        _thread_pools(len(sys.modules)).limit(limits=1)
    with _InsideTask(workers=1, memory_limit=memory + _LIBRARIES_MEMORY):
        return function(item)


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


def journal_of(output: Path) -> Path:
    return beside(output, "journal")


@contextmanager
def resuming(output: Path) -> Iterator[None]:
    """Keep the results of tasks beside `output` until the block ends well, and reuse those that an earlier run kept."""
    with current_engine() as engine, locked(journal_of(output)):
        engine.journal = Journal(journal_of(output))
        try:
            yield
        except InputError:
            remove(journal_of(output))
            raise
        finally:
            engine.journal = None
        remove(journal_of(output))
