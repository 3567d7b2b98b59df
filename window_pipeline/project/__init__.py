"""Loads a project folder and checks it as a whole, as `validate` does.

Start at `load.py`. `load_partial.py` leaves out broken profiles so that the others can run, and
`declarations.py` keeps their sound tables. `on_disk.py` follows edits in a long-lived process.
"""
