"""The keys of data objects, connections and data actions.

Start at `data_objects.py`. These are only models: `tables/` and `actions/data/` do the work.
"""
