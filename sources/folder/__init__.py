"""Orders for a person or an agency: each is a folder with a purchase order, into which deliveries are dropped."""

from acquire.sources.folder.source import Folder

__all__ = ["Folder"]
