import pytest

from window_pipeline.config.base import Invalid
from window_pipeline.config.java_syntax import check_classes, date_pieces


def test_a_doubled_quote_is_one_quote_inside_and_outside_quotes():
    pieces = [("h", None), ("' o''clock'", " o'clock"), (" ", " "), ("''", "'"), ("yy", None)]
    assert date_pieces("h' o''clock' ''yy") == pieces


def test_an_open_quote_is_refused():
    with pytest.raises(Invalid, match="does not close"):
        date_pieces("yyyy 'at")


def test_a_posix_class_is_a_nested_class_unless_it_is_allowed():
    check_classes("[[:alpha:]]", allow_posix=True)
    with pytest.raises(Invalid, match="nests"):
        check_classes("[[:alpha:]]", allow_posix=False)
