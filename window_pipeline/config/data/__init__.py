"""The keys of data objects, connections and data actions.

Start at `data_objects.py`. These are only models: `tables/` and `actions/data/` do the work.
"""

# A type is known once its class exists.
from window_pipeline.config.data import topics as topics
