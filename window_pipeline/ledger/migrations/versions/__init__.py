"""One module for each revision of the ledger's schema, numbered in order."""
