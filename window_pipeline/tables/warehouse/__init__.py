"""Tables that Spark or Snowflake writes itself, in SQL.

Start at `engine_table.py`, which the two share. `sessions.py` connects.
"""
