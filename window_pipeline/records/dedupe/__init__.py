"""Finds duplicate records by their key.

Start at `find.py`. `key_hashes.py` narrows down which records it compares.
"""
