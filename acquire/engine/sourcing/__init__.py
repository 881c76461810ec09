"""Which vendor gets the next queries, and which records get labels."""
