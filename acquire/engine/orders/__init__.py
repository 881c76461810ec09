"""One order: its vendor, its money, its sending, and what comes back."""
