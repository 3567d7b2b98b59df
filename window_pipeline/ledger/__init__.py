"""The durable state: windows, firings, inputs and deliveries.

Start at `schema/` for the tables and `database.py` for transactions. Most other modules hold the
rows and queries of one subject. The states of windows and deliveries change only in `windows.py`
and `deliveries.py`. `blobs/` keeps the files that rows name.
"""
