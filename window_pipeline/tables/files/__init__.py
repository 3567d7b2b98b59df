"""Data objects that are files.

Start at `folder.py`, and at `row_files.py` for files that are read as rows. `codecs/` has their
formats, and `remote/` the places other than this machine.
"""
