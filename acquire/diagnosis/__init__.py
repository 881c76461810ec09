"""Tells from the records that have come whether the campaign file or a source is at fault, and says what to do."""
