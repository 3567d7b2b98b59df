"""Profiles compiled to Dagster. The only package that imports it.

Start at `definitions.py`. `jobs.py` and `ops.py` run chains, `assets.py` shows their results, and
`schedules_sensors.py` launches them. `attention_check.py` shows what needs a person.
The rules themselves are in `runtime/`.
"""
