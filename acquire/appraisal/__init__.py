"""Is more data worth it? A first answer from one table, with no campaign."""

from acquire.appraisal.appraise import worth
from acquire.appraisal.result import Appraisal

__all__ = ["Appraisal", "worth"]
