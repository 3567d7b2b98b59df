"""What makes a run start soon. Dagster's settings name the two classes that switch it on.

`launcher.py` forks runs from a loaded process, and `instance.py` makes Dagster's SQLite cheaper.
Whatever they need that Dagster does not publish is in `internals.py`.
"""
