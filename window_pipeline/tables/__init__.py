"""Data objects: reading and writing them, merges and history."""
