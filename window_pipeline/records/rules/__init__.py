"""A spec's correction and validation rules, applied to a batch of records.

Start at `corrections.py` and `validation.py`. `rule_checks.py` checks the rules themselves.
"""
