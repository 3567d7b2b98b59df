"""Connections to the outside: one integration type for each kind of server.

Start at `base.py`; `registry.py` lists the types. Each of `files/`, `streams/`, `messages/` and
`calls/` has its contract in its `__init__.py`, and `net/` is what they share.

A type with a client of its own has three modules, such as `files/s3_settings.py` (its keys),
`files/s3_client.py` (the work, which imports the keys) and `files/s3.py` (the type, which imports
the client only when it connects). So `validate` loads no client library.
"""
