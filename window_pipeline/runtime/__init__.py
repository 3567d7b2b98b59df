"""Runs windows: opens and closes them, fires their conditions and runs their chains.

Start at `chain.py`, which runs one firing's actions in order. `scheduler.py` turns time into
firings, `window_lifecycle.py` opens windows and fires thresholds, and `launcher.py` decides which
firings need a run. An action type extends `action_type.py`, and is handed a `step.py` in the
process of `worker.py`.
"""
