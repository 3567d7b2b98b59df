"""Telling people and services: NOTIFY and INVOKE_EXTERNAL.

Start at `notify.py` or `invoke_external.py`. The other modules find, check and fill their
Handlebars templates.
"""
