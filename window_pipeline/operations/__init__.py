"""What a person changes: close, reprocess, resolve, approve, release, restore and prune.

The commands, the API and the UI's operator jobs call these. Start at `operator.py`, which records
who asked and why, then `windows.py` and `deliveries.py`.
"""
