"""Finds duplicate records by their key.

Start at `find.py`. `key_hashes.py` and `register_file.py` narrow down which records it compares.
"""
