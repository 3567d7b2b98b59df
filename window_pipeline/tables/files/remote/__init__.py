"""Files on servers, in buckets and behind web services.

These are thin adapters over the channels' clients. Start at `servers.py`, which picks one.
"""
