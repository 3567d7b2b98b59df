import pytest

from window_pipeline_tests.servers.programs import program


def test_a_quick_test_cannot_have_a_server_program():
    with pytest.raises(pytest.fail.Exception, match="Only a slow test may use sh"):
        program("sh")


@pytest.mark.slow
def test_a_slow_test_can():
    assert program("sh").endswith("/sh")
