"""Data objects: reading and writing them, merges and history.

Start at `base.py`, the interface, and `opening.py`, which picks an implementation from `files/`,
`lake/`, `database/` or `warehouse/`. `write/` works out what a load changes.
"""
