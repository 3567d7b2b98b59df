"""The commands, grouped by purpose. `cli/main.py` registers them.

`run.py` runs windows, `authoring.py` helps to write a project, `status.py` reports, and
`operate.py` and `safeguards.py` let a person step in.
"""
