"""What banks answer to the files and payments that we sent, and what follows from it.

Start at `intake.py`, which runs as inbound records are committed. It hands a word on a whole file
to `acknowledgements.py`, a return to `match.py`, and a statement to `reconcile.py`. `standing.py`
works out from all of them which payments are settled, returned and outstanding, and `counting.py`
stores the totals.
"""
