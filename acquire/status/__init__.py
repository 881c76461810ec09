"""The status that users see: what it says, and the copy that is read while a command holds the ledger."""
