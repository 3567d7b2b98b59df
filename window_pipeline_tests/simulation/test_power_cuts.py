import pytest

from window_pipeline_tests.simulation.power_cuts import power_cuts, why_impossible

WHILE_SENDING = 2


def test_a_power_cut_loses_payments_only_if_stored_files_are_not_flushed():
    if why := why_impossible():
        pytest.skip(why)
    safe, careless = power_cuts([WHILE_SENDING], "--without-sync", str(WHILE_SENDING))
    assert [safe[key] for key in ("lost", "doubled", "quiet", "violation")] == [0, 0, 0, None]
    assert careless["violation"]
