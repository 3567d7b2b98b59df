"""What a state knows of itself: whether it is whole, the original, and used as before.

Start at `copies.py`. `damage.py` finds a ledger that was lost beside its store, `environment.py`
one that another set-up's settings name, and `places.py` a changed inbox or destination.
`reading.py` opens a state on a disk that takes no more writes.
"""
