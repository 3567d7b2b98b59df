"""Taking records into a window: FILE_TO_EVENTS, posted events and VALIDATE_COMPLETENESS.

Start at `file_poller.py`, which claims files, or `stream_poller.py`. `parse.py` reads what came,
`classify.py` sorts it into events, rejects and duplicates, and `commit.py` stores the result in one
transaction.
"""
