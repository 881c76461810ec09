"""What a record is: its columns, its identity, and the groups and pool that it falls in."""
