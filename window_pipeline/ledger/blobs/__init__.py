"""The immutable files that ledger rows name: segments, outbound files and manifests.

Start at `disk.py`. `s3.py` is the same store for several hosts.
"""
