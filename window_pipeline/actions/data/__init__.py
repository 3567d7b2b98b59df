"""The seven actions that build tables and files from other tables and files.

Start at `run.py`, the steps that each of them goes through. The types are in `frame_actions.py`,
`file_actions.py` and `script.py`; `frame_loads.py` and `file_loads.py` do the reading and writing.
`checks.py`, `graph.py` and `hazards.py` serve `validate`.
"""
