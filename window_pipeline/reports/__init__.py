"""What a person reads: status, trace and audit. Nothing here changes a window.

Start at `status.py`, `trace.py` or `audit.py`, each behind the command of its name.
"""
