"""Each kind of work as a dataclass of its options, whose `run` returns plain data.

Commands are generated from these. A `plan` method, where there is one, says what `run` would take.
A job that writes gives all its paths to `Writes.check_paths` before any work. The modules
import the heavy libraries only inside `run`.
"""

from typing import Any

from dwsc.jobs.demo import Demo
from dwsc.jobs.files import Run
from dwsc.jobs.fill import Fill
from dwsc.jobs.measure import Measure
from dwsc.jobs.predict import Predict
from dwsc.jobs.score import Score
from dwsc.jobs.segment import Segment
from dwsc.jobs.segmentation import Features, Train
from dwsc.jobs.signals import MapSignals, TrainSignals
from dwsc.jobs.storage import Info, Ingest, Status
from dwsc.jobs.tables import Select

#: By the words of their commands.
JOBS: dict[str, Any] = {
    "demo": Demo,
    "train": Train,
    "segment": Segment,
    "fill": Fill,
    "measure": Measure,
    "score": Score,
    "ingest": Ingest,
    "features": Features,
    "select": Select,
    "signals train": TrainSignals,
    "signals landscape": MapSignals,
    "predict": Predict,
    "run": Run,
    "status": Status,
    "info": Info,
}
Run.kinds = {command: kind for command, kind in JOBS.items() if kind is not Run}
