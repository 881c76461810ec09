"""For connector authors: a suite that checks a connector, and a vendor that fails on purpose."""

from acquire.sources.testing.conformance import SourceConformance
from acquire.sources.testing.fake import FakeVendor, read_books

__all__ = ["FakeVendor", "SourceConformance", "read_books"]
