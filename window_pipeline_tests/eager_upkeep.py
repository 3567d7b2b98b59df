"""Has a handful of records get the upkeep that thousands would."""

from window_pipeline.actions.ingest import posted_events
from window_pipeline.records import segment_files, segments
from window_pipeline.records.dedupe import register_file
from window_pipeline.runtime.register import coverage, small_segments


def install(patch):
    patch.setattr(coverage, "PARTS_WORTH_A_FILE", 2)
    patch.setattr(coverage, "RECORDS_WORTH_A_FILE", 4)
    patch.setattr(small_segments, "MERGED_AT_ONCE", 2)
    patch.setattr(posted_events, "COMMITS_BETWEEN_UPKEEP", 1)
    patch.setattr(register_file, "MOST_RECORDS", 24)
    patch.setattr(segments, "BLOCK_ROWS", 3)
    patch.setattr(segment_files, "_BLOCKS_IN_A_BATCH", 2)
