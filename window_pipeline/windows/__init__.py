"""Pure calendar arithmetic: which windows exist, and what is due at a given time.

Start at `schedule.py` and `due.py`. A window's stored state is in `ledger/windows.py`, and its life
in `runtime/window_lifecycle.py`.
"""
