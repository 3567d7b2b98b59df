"""Sending a window's events: EVENTS_TO_FILE, TRANSFORM_AND_ROUTE and ARCHIVE, and approval.

Start at `events_to_file.py`. `prepare.py` first fixes each delivery's records, name and bytes in
the ledger. `send_files.py` or `send_records.py` then sends it once, or finds it IN_DOUBT.
"""
