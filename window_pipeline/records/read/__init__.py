"""Inbound files and objects to typed, corrected and validated records.

Start at `parse.py`. `objects.py` takes records that come without a file.
"""
