"""Matching a bank's returns and rejections to the payments that we sent.

Start at `match.py`, which runs as inbound records are committed. `bank_answers.py` reads the
answers, `sent_payments.py` searches our files, and `listing.py` shows the result.
"""
