"""Events that wait or are cancelled, and so are left out of every step of their window.

Start at `holding.py`, which makes events wait, and `carrying.py`, which ends the wait.
"""
