"""Tables in PostgreSQL and SQLite.

Start at `table.py`. `dialects.py` holds what differs between the two.
"""
