"""Opens the sources and labellers that a campaign names. Nothing here decides or spends."""
