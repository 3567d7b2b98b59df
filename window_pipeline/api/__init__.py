"""The HTTP API: posted events, window status, operations and metrics.

Start at `app.py`, which has the routes. `gate.py` checks the token, and `server.py` listens.
"""
