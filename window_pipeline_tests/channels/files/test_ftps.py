import os

import pytest

from window_pipeline.channels.files import PostProcessing
from window_pipeline.errors import PipelineError, TimedOutError


@pytest.mark.parametrize("keys", [{"caFile": None}, {"host": "localhost"}])
def test_a_certificate_that_cannot_be_verified_is_refused(on_ftps, keys):
    with pytest.raises(PipelineError, match=r"is not trusted.*caFile"):
        on_ftps.open(**keys).waiting()


def test_a_server_without_tls_is_refused(on_ftps):
    with pytest.raises(PipelineError, match="offers no TLS"):
        on_ftps.open(port=on_ftps.server.ports["ftp"]).waiting()


@pytest.mark.parametrize("host", ["ftps", "ftps-without-mlst"])
def test_takes_odd_names_with_and_without_mlst(on_ftps, host):
    channel = on_ftps.open(port=on_ftps.server.ports[host])
    assert channel.waiting() == []
    assert channel._folders._session.has_facts == (host == "ftps")
    name = os.fsdecode(b"caf\xe9 [1].csv")
    on_ftps.put(f"in/{name}", b"abc")
    (file,) = channel.waiting()
    claimed = channel.claim(file)
    assert channel.claimed() == [claimed]
    channel.put_away(claimed, PostProcessing.MOVE)
    assert (file.size, on_ftps.files()) == (3, {f"in/move/{name}": b"abc"})


def test_an_inbox_that_may_not_be_read_is_not_empty(on_ftps):
    (on_ftps.top / "in").chmod(0o111)
    with pytest.raises(PipelineError, match="cannot list"):
        on_ftps.open().waiting()
    (on_ftps.top / "in").chmod(0o777)


def test_a_silent_server_times_out(on_ftps):
    on_ftps.proxy.is_silent = True
    with pytest.raises(TimedOutError):
        on_ftps.open(connectionTimeoutMs=100).waiting()
