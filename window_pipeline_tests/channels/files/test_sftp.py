import os
import subprocess

import pytest

from window_pipeline.channels.files import PostProcessing
from window_pipeline.errors import PipelineError, TimedOutError, TransientError
from window_pipeline_tests.servers.sftp import make_key


def refusal(channel, match):
    with pytest.raises(PipelineError, match=match) as raised:
        channel.waiting()
    assert not isinstance(raised.value, TransientError)
    return str(raised.value)


def test_logs_in_with_a_password(on_sftp, monkeypatch):
    monkeypatch.setenv("PASSWORD", on_sftp.server.password + "\n")
    assert on_sftp.open(credentialRef="env:PASSWORD").waiting() == []


@pytest.mark.parametrize(
    ("kind", "options", "passphrase"),
    [
        ("ecdsa", ("-m", "PEM"), ""),
        ("rsa", ("-b", "2048", "-m", "PKCS8"), "open sesame"),
        ("ed25519", ("-a", "1"), "open sesame"),
    ],
)
def test_logs_in_with_keys_as_people_keep_them(on_sftp, monkeypatch, kind, options, passphrase):
    key = make_key(on_sftp.root / "key", *options, kind=kind, passphrase=passphrase)
    on_sftp.set_secret("\ufeff" + key.read_text().replace("\n", "\r\n"))
    monkeypatch.setenv("PASSPHRASE", passphrase)
    keys = {"passphraseRef": "env:PASSPHRASE"} if passphrase else {}
    refusal(on_sftp.open(**keys), "refuses the key of 'tester'")
    on_sftp.server.authorize(key.with_suffix(".pub"))
    assert on_sftp.open(**keys).waiting() == []
    if passphrase:
        refusal(on_sftp.open(), "passphraseRef")
        monkeypatch.setenv("PASSPHRASE", "another")
        refusal(on_sftp.open(**keys), "passphraseRef")


@pytest.mark.parametrize(
    "secret", ["ssh-ed25519 AAAAC3Nz me", "PuTTY-User-Key-File-3: ssh-rsa", "-----BEGIN X----- a b"]
)
def test_an_unreadable_key_is_not_sent_as_a_password(on_sftp, secret):
    on_sftp.set_secret(secret)
    on_sftp.proxy.cut_when(lambda _: True)
    refusal(on_sftp.open(), "not a private key that can be read")
    assert on_sftp.proxy.cuts == 0


def test_an_unknown_host_is_refused_with_the_line_that_makes_it_known(on_sftp):
    on_sftp.known_hosts.unlink()
    log = on_sftp.server.folder / "log"
    logins = log.read_text().count("Accepted")
    message = refusal(on_sftp.open(), "is unknown")
    assert log.read_text().count("Accepted") == logins
    on_sftp.known_hosts.write_text(message.splitlines()[-1])
    listed = subprocess.check_output(["ssh-keygen", "-lf", on_sftp.known_hosts], text=True)
    assert listed.split()[1] in message
    assert on_sftp.open().waiting() == []


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("\ufeff# ours\r\n\r\nnonsense\r\nother,{host}\t{key} a comment\r\n", None),
        ("{host} {ecdsa}", None),
        ("{host} {old}\n{host} {key}", None),
        ("@cert-authority * {old}\n[127.0.0.?]:* {key}", None),
        ("{host} {old}", "has changed"),
        ("127.0.0.1 {key}", "is unknown"),
        ("#{host} {key}", "is unknown"),
        ("*,!{host} {key}", "is unknown"),
        ("{host} {key}\n@revoked * {key}", "is revoked"),
    ],
)
def test_reads_known_hosts_as_openssh_does(on_sftp, lines, fault):
    server = on_sftp.server
    values = {
        "host": f"[127.0.0.1]:{on_sftp.port}",
        "key": server.host_key(),
        "ecdsa": server.host_key("ecdsa"),
        "old": (server.folder / "user.pub").read_text().splitlines()[0],
    }
    on_sftp.known_hosts.write_text(lines.format(**values))
    if fault:
        refusal(on_sftp.open(), fault)
    else:
        assert on_sftp.open().waiting() == []


def test_reads_hashed_host_names(on_sftp):
    subprocess.run(["ssh-keygen", "-Hf", on_sftp.known_hosts], check=True, capture_output=True)
    assert on_sftp.known_hosts.read_text().startswith("|1|")
    assert on_sftp.open().waiting() == []


@pytest.mark.parametrize("place", ["sftp", "ftps", "hdfs"], indirect=True)
class TestFolders:
    def test_permissions_are_as_asked_whatever_the_umask(self, place):
        place.deliver("pay.ach", b"abc", filePermissions="0660")
        assert (place.top / "out/pay.ach").stat().st_mode & 0o777 == 0o660

    def test_a_missing_outbox_is_not_created(self, place):
        (place.top / "out").rmdir()
        for call in (lambda: place.deliver("2026/pay.ach", b"abc"), place.open().probe):
            with pytest.raises(PipelineError, match=r"finds no folder .*/out"):
                call()
        assert not (place.top / "out").exists()

    def test_an_inbox_that_is_a_file_is_an_error(self, place):
        (place.top / "in").rmdir()
        place.put("in", b"abc")
        with pytest.raises(PipelineError, match="finds no folder"):
            place.open().waiting()


def test_a_name_that_is_not_utf8_is_taken_and_a_link_is_not(on_sftp):
    name = os.fsdecode(b"caf\xe9.csv")
    on_sftp.put(f"in/{name}", b"abc")
    (on_sftp.top / "in/link.csv").symlink_to(on_sftp.top / "in" / name)
    channel = on_sftp.open()
    (file,) = channel.waiting()
    channel.put_away(channel.claim(file), PostProcessing.MOVE)
    assert on_sftp.files() == {f"in/move/{name}": b"abc"}


def test_an_inbox_that_may_not_be_read_is_terminal(on_sftp):
    (on_sftp.top / "in").chmod(0)
    refusal(on_sftp.open(), "permission denied")
    (on_sftp.top / "in").chmod(0o777)


def test_a_server_that_allows_no_rename_leaves_the_inbox_as_it_was(on_sftp):
    on_sftp.put("in/pay.csv", b"abc")
    on_sftp.server.refuse("rename", "posix-rename")
    channel = on_sftp.open()
    with pytest.raises(PipelineError, match="permission denied"):
        channel.claim(*channel.waiting())
    assert on_sftp.files() == {"in/pay.csv": b"abc"}
    assert list((on_sftp.top / "in/.claimed").iterdir()) == []


def test_a_silent_server_times_out(on_sftp):
    channel = on_sftp.open(connectionTimeoutMs=1500)
    assert channel.waiting() == []
    on_sftp.proxy.is_silent = True
    for silenced in (channel, on_sftp.open(connectionTimeoutMs=200)):
        with pytest.raises(TimedOutError):
            silenced.waiting()


def test_a_login_that_is_cut_at_any_point_is_transient(on_sftp):
    for passed in range(100):
        left = iter(range(passed, -100, -1))
        on_sftp.proxy.cut_when(lambda traffic, left=left: traffic.is_answer and not next(left))
        try:
            on_sftp.open().exists("pay.ach")
        except TransientError:
            continue
        break
    assert 5 < passed < 99


def test_connections_are_limited(on_sftp):
    first, second = (
        on_sftp.open(maxConcurrentConnections=1),
        on_sftp.open(maxConcurrentConnections=1),
    )
    assert first.waiting() == []
    with pytest.raises(TransientError, match="maxConcurrentConnections"):
        on_sftp.open(maxConcurrentConnections=1, connectionTimeoutMs=100).waiting()
    first.close()
    assert second.waiting() == []
