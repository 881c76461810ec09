"""Places orders, and books what comes back. It knows nothing of goals."""
