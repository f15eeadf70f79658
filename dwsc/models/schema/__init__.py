"""Model format 2: every kind of thing that a model file may hold, and the names of its parts.

The names here are the format. The classes may move and their attributes may be renamed, as long as
these tables say where each stored name goes. A part that a file lacks keeps its default, so a part
may be added if its default is right for older files. Any other change needs a new format number,
and a step in `migrations`.
"""

from dwsc.models.schema.segmenters import SEGMENTERS
from dwsc.models.schema.signals import SIGNALS
from dwsc.models.schema.tables import TABLES

FORMAT_VERSION = 2

#: By their names in a file. Loading builds these classes and no others.
KINDS = SEGMENTERS | TABLES | SIGNALS
