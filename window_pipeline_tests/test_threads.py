import threading

import pytest

from window_pipeline import threads


def failing_after(count):
    yield from range(count)
    raise ValueError("in the source")


@pytest.mark.parametrize("by", [1, 4])
def test_an_error_comes_after_the_items_that_were_made_before_it(by):
    seen = []
    with pytest.raises(ValueError, match="in the source"):
        seen.extend(threads.ahead(failing_after(6), by=by))
    assert seen == list(range(6))


def test_items_that_are_false_do_not_end_the_iteration():
    assert list(threads.ahead([None, 0, []])) == [None, 0, []]


def test_leaving_early_ends_the_thread_and_takes_no_more_than_the_lead():
    source, before = iter(range(100)), threading.active_count()
    items = threads.ahead(source, by=2)
    next(items)
    items.close()
    assert threading.active_count() <= before
    assert next(source) == 3


def test_results_keep_their_order_and_few_items_are_held():
    source = iter(range(100))
    results = threads.map_ahead(str, source)
    assert next(results) == "0"
    assert (taken := next(source)) <= threads.MOST_THREADS + 1
    assert list(results) == [str(n) for n in range(1, 100) if n != taken]
