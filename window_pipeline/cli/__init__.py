"""The window-pipeline command.

Start at `main.py`, which lists the commands of `commands/`. The other modules parse options and
print.
"""
