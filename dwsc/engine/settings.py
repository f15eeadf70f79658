"""Where work runs."""

from dataclasses import dataclass

from dwsc.options import option


@dataclass
class EngineSettings:
    workers: int | None = option(None, "Embedded threads.  [default: one a core]", between=(1, 4096))
    memory_limit: str | int | None = option(None, "Memory that all workers' blocks share, as 4GB.", metavar="SIZE")
    scheduler: str | None = option(
        None, "Run on this Dask scheduler.  [default: DASK_SCHEDULER_ADDRESS]", metavar="ADDRESS"
    )
