from .classifier import TableClassifier
from .nested import cross_validate

__all__ = ["TableClassifier", "cross_validate"]
