"""For tests and benchmarks that start from a copy of a project that has run."""

from window_pipeline.project.load import load_project
from window_pipeline.runtime.identity import copies
from window_pipeline.runtime.pipeline import Pipeline


def count_as_original(root):
    """As if the folder had been moved there. `adopt` would put its open windows in doubt."""
    state = Pipeline(load_project(root)).state
    with state.ledger.write() as db:
        copies.make_original(db, state, None)
