"""Finds what needs a person, stores it, and fires ON_ATTENTION.

Start at `of_window.py`, which works out a window's items from the ledger, with `of_inputs.py`.
`of_answers.py` finds those of a file that was sent. `of_project.py`
does so for what lies outside any window, and `raising.py` stores them.
`survey.py` catches up after an upgrade or a restore.
`reports/attention.py` lists what is open.
"""
