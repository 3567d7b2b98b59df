"""What the channels share: HTTP, TLS, addresses, secrets and the wording of failures.

`credentials.py` reads what a `credentialRef` names. `http.py` makes requests, and `failures.py`
sorts a server's failures into those that are retried and those that are not.
"""
