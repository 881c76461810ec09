"""The quota planner: one plan over all sellers and cells, for campaigns with crossed margins or agencies."""
