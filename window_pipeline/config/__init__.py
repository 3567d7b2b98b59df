"""YAML and HOCON to frozen models, with errors that name file and line.

Start at `profile.py`, `spec.py` and `integration.py`, the three things that a project declares.
`project.py` reads a folder of them. `data/` holds the keys of data actions.
"""
