"""Tables in PostgreSQL, MySQL, MariaDB and SQLite.

Start at `table.py`. `dialects.py` says what differs, and each database has its own file.
"""
