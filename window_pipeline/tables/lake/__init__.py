"""Delta Lake and Iceberg tables.

Start at `delta.py` or `iceberg.py`. Both build on `tables/table.py`.
"""
