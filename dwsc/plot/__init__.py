"""Pictures of labels, models and searches.

Each function returns the matplotlib `axes` that it drew on: those given, or new ones.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
