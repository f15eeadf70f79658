"""Pictures of volumes and labels. Each function returns its matplotlib axes."""

from dwsc.plot.volumes import overlay

__all__ = ["overlay"]
