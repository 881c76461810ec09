"""Sends records to a Label Studio project, and collects each worker's answer as people finish them."""

from acquire.sources.label_studio.source import LabelStudio

__all__ = ["LabelStudio"]
