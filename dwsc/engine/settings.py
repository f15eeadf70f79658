"""Where work runs."""

from dataclasses import dataclass

from dwsc.base.options import option


@dataclass
class EngineSettings:
    """The options of `Engine`, which every command takes."""

    workers: int | None = option(
        None, "Embedded threads.  [default: one a core]", between=(1, 4096)
    )
    memory_limit: str | int | None = option(
        None, "Memory of all workers together, as 4GB. Sets the block size.", metavar="SIZE"
    )
    scheduler: str | None = option(
        None, "Run on this Dask scheduler.  [default: DASK_SCHEDULER_ADDRESS]", metavar="ADDRESS"
    )
    wait_for_workers: float = option(
        600.0,
        "How long to wait while a scheduler has no worker.",
        metavar="SECONDS",
        between=(0, 1e9),
    )
