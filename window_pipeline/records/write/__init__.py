"""Events to outbound files.

Start at `render.py`. `mapping.py` makes the columns that a spec writes, and `archive.py` writes
archives.
"""
