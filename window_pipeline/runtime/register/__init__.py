"""The register finds records by a key, and compaction keeps their segments few.

Start at `search.py`. `upkeep.py` says when register files are built and segments are merged.
"""
