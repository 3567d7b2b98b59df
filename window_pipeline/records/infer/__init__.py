"""Drafts a FileSpec from a sample. A draft holds names and places, and never a value.

Start at `drafting.py`.
"""
