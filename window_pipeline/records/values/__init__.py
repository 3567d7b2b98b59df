"""Text to typed values and back, a column at a time.

Start at `parsing.py` for reading and `writing.py` for writing.
"""
