"""One day's proof as a signed zip. `contents.py` says what is in it, and `archive.py` packs it."""
