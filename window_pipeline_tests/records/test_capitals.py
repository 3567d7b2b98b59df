import pytest

from window_pipeline.records.formats.iso20022.transfers import in_sepa_letters


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("STRAẞE", "STRASSE"),
        ("STRAßE", "STRASSE"),
        ("Юлия ЖУКОВА", "Yuliya ZHUKOVA"),
        ("Þór Aß", "Thor Ass"),
    ],
)
def test_words_in_capitals_stay_so_in_sepa(name, spelled):
    assert in_sepa_letters(name) == spelled
