from .ball import EnclosingBall
from .classifier import KernelSVC

__all__ = ["EnclosingBall", "KernelSVC"]
