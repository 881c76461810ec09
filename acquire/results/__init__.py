"""What comes out of a ledger: records, answers to queries, a report, and a check against an invoice."""
