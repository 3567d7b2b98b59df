"""Works out what a load changes in its target, on any engine.

Start at `save.py` for save modes, `upsert.py` for UPSERT and `history.py` for HISTORIZE.
"""
