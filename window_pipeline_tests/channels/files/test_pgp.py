"""Each message is made or read by the partner's own GnuPG, run directly."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from window_pipeline.channels.files import pgp
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline_tests.harness import CUT_OFF, MORNING, entries, payments
from window_pipeline_tests.servers.gnupg import LONG_AGO, PASSPHRASE

CONTENT = b"id,amount\r\nP1,10.00\n\xff" * 50
SIGNED = ("--sign", "--local-user", "bank")
ENCRYPTED = ("--encrypt", "--recipient", "ours")


def settings(**keys):
    usual = {
        "privateKeyRef": "file:ours.key",
        "passphraseRef": "file:passphrase",
        "partnerKeyFile": "bank.asc",
    }
    return pgp.Pgp.model_validate(usual | keys)


@pytest.fixture
def convert(gnupg, tmp_path):
    def convert(function, data, **keys):
        source, target = tmp_path / "source", tmp_path / "target"
        source.write_bytes(data)
        try:
            function(settings(**keys), gnupg.home, source, target)
        except PipelineError:
            assert not target.exists()
            raise
        return target.read_bytes()

    return convert


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
@pytest.mark.parametrize("armor", [(), ("--armor",)])
def test_reads_what_gnupg_signed_and_encrypted(gnupg, convert, armor, content):
    message = gnupg.run(*armor, *SIGNED, *ENCRYPTED, data=content).stdout
    assert convert(pgp.unwrap, message) == content


@pytest.mark.parametrize(("armor", "suffix"), [(False, ".pgp"), (True, ".asc")])
def test_gnupg_reads_what_was_signed_and_encrypted(gnupg, convert, armor, suffix):
    message = convert(pgp.wrap, CONTENT, armor=armor)
    read = gnupg.run("--decrypt", data=message)
    assert read.stdout == CONTENT
    assert b"DECRYPTION_OKAY" in read.stderr
    assert b'Good signature from "ours' in read.stderr
    assert message.startswith(b"-----BEGIN PGP MESSAGE") == armor
    assert settings(armor=armor).suffix == suffix


def test_signatures_can_be_done_without(gnupg, convert):
    bare = {"signed": False, "privateKeyRef": None, "passphraseRef": None}
    read = gnupg.run("--decrypt", data=convert(pgp.wrap, CONTENT, **bare))
    assert (read.stdout, b"GOODSIG" in read.stderr) == (CONTENT, False)
    for signature in ((), SIGNED):
        message = gnupg.run(*signature, *ENCRYPTED, data=CONTENT).stdout
        assert convert(pgp.unwrap, message, signed=False, partnerKeyFile=None) == CONTENT


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (ENCRYPTED, "not signed"),
        (SIGNED, "not encrypted"),
        (("--store",), "not encrypted"),
        (("--symmetric",), "not encrypted"),
        (("--sign", "-u", "stranger", *ENCRYPTED), "not the partner's"),
        (("--sign", "-u", "ours", *ENCRYPTED), "not the partner's"),
        ((*SIGNED, "--encrypt", "-r", "stranger"), "which is not ours"),
    ],
)
def test_refuses_a_message_that_cannot_be_trusted(gnupg, convert, arguments, cause):
    message = gnupg.run(*arguments, data=CONTENT, passphrase=PASSPHRASE).stdout
    with pytest.raises(FileRefusedError, match=cause):
        convert(pgp.unwrap, message)


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda message: message[:-10],
        lambda message: message[:-40] + bytes([message[-40] ^ 1]) + message[-39:],
        lambda message: message + message,
        lambda _: b"",
        lambda _: CONTENT,
    ],
    ids=["cut", "changed", "twice", "empty", "plain"],
)
def test_refuses_a_damaged_message(gnupg, convert, spoil, signed):
    message = gnupg.run(*SIGNED, *ENCRYPTED, data=CONTENT).stdout
    with pytest.raises(FileRefusedError):
        convert(pgp.unwrap, spoil(message), signed=signed)


def test_refuses_two_armored_messages_in_one_file(gnupg, convert):
    message = gnupg.run("--armor", *SIGNED, *ENCRYPTED, data=CONTENT).stdout
    with pytest.raises(FileRefusedError):
        convert(pgp.unwrap, message + message)


def test_an_expired_key_neither_signs_nor_receives(gnupg, convert):
    earlier = (
        "--faked-system-time=20200601T000000",
        "--ignore-time-conflict",
        "--ignore-valid-from",
    )
    message = gnupg.run(*earlier, "--sign", "-u", "lapsed", *ENCRYPTED, data=CONTENT).stdout
    with pytest.raises(FileRefusedError, match="expired key"):
        convert(pgp.unwrap, message, partnerKeyFile="lapsed.asc")
    with pytest.raises(PipelineError, match=r"lapsed\.asc has no PGP key that can encrypt"):
        convert(pgp.wrap, CONTENT, partnerKeyFile="lapsed.asc")
    with pytest.raises(PipelineError, match="Replace the partner's PGP key"):
        pgp.probe(settings(partnerKeyFile="lapsed.asc"), gnupg.home)


@pytest.mark.parametrize("function", [pgp.unwrap, pgp.wrap])
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"passphraseRef": "file:wrong"}, "cannot be unlocked"),
        ({"passphraseRef": None}, "cannot be unlocked"),
        ({"privateKeyRef": "file:ours.asc"}, "holds no private PGP key"),
        ({"privateKeyRef": "file:absent"}, "cannot be read"),
        ({"privateKeyRef": None}, "privateKeyRef"),
        ({"partnerKeyFile": "absent"}, "cannot be read"),
        ({"partnerKeyFile": "wrong"}, "holds no PGP key"),
    ],
)
def test_our_own_fault_is_not_blamed_on_the_file(gnupg, convert, function, keys, cause):
    message = gnupg.run(*SIGNED, *ENCRYPTED, data=CONTENT).stdout
    with pytest.raises(PipelineError, match=cause) as raised:
        convert(function, message, **keys)
    assert type(raised.value) is PipelineError


def test_a_revoked_key_signs_nothing(gnupg, convert):
    gnupg.make_key("revoked")
    message = gnupg.run("--sign", "-u", "revoked", *ENCRYPTED, data=CONTENT).stdout
    certificates = (path.read_bytes() for path in (gnupg.home / "openpgp-revocs.d").iterdir())
    certificate = next(text for text in certificates if b"revoked@" in text)
    gnupg.run("--import", data=certificate.replace(b":-----BEGIN", b"-----BEGIN"))
    (gnupg.home / "revoked.asc").write_bytes(gnupg.run("--export", "revoked").stdout)
    with pytest.raises(FileRefusedError, match="revoked key"):
        convert(pgp.unwrap, message, partnerKeyFile="revoked.asc")


def test_a_window_takes_and_delivers_pgp_files(gnupg, site):
    keys = {
        "privateKeyRef": f"file:{gnupg.home}/ours.key",
        "passphraseRef": f"file:{gnupg.home}/passphrase",
        "partnerKeyFile": f"{gnupg.home}/bank.asc",
    }
    site.set_integration("inbox", pgp=keys | {"passphraseRef": None}, filePattern="*.pgp")
    site.set_integration("bank", pgp=keys)
    site.drop("good.pgp", gnupg.run(*SIGNED, *ENCRYPTED, data=payments(5).encode()).stdout)
    site.drop("unsigned.pgp", gnupg.run(*ENCRYPTED, data=payments(5, first=6).encode()).stdout)
    quarantine = site.root / "data" / "quarantine"
    site.tick(MORNING)
    assert (site.counts(), site.files(quarantine)) == ((0, 0, 0, 0), [])
    site.set_integration("inbox", pgp=keys)
    site.tick("2026-03-02T08:35:00-05:00")
    site.tick(CUT_OFF)
    assert [path.name for path in site.files(quarantine)] == [
        "unsigned.pgp",
        "unsigned.pgp.rejects.csv",
    ]
    (sent,) = site.files()
    (site.root / "read").write_bytes(gnupg.run("--decrypt", sent).stdout)
    assert (sent.suffix, len(entries(site.root / "read"))) == (".pgp", 5)


def test_probe_names_the_keys(gnupg):
    found = pgp.probe(settings(), gnupg.home)
    listing = gnupg.run("--list-keys", "bank").stdout.decode()
    assert found.rpartition("the partner's PGP key is ")[2] in listing.split()


def test_no_secret_is_logged(gnupg, convert, caplog):
    with caplog.at_level(logging.DEBUG):
        convert(pgp.wrap, CONTENT)
        pgp.probe(settings(), gnupg.home)
    assert "--encrypt" in caplog.text
    for secret in ("c0rrect", "PRIVATE KEY", (gnupg.home / "ours.key").read_text().split()[5]):
        assert secret not in caplog.text


def processes_naming(folder):
    listing = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True)
    return [line for line in listing.stdout.splitlines() if f"{folder}/" in line]


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_neither_keyring_nor_agent_outlives_a_worker(gnupg, ending):
    script = f"""
import os, pathlib
from window_pipeline.channels.files import pgp
with pgp._keyring(pgp.Pgp(privateKeyRef="file:ours.key"), pathlib.Path.cwd()):
    print(flush=True)
    input()
    {ending}
"""
    with tempfile.TemporaryDirectory() as temporary:
        with subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=gnupg.home,
            env=os.environ | {"TMPDIR": temporary},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as worker:
            worker.stdout.readline()
            assert any("gpg-agent --homedir" in line for line in processes_naming(temporary))
            worker.communicate(b"\n")
        deadline = time.monotonic() + 60
        while processes_naming(temporary) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert processes_naming(temporary) == []
        assert list(Path(temporary).iterdir()) == []


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(
    "how", [("--sign",), ("--sign", "-z0"), ("-a", "--sign"), ("--clearsign",)]
)
def test_reads_what_was_signed_first_and_then_encrypted(gnupg, convert, how, signed):
    content = payments(2).encode()
    inner = gnupg.run(*how, "-u", "bank", data=content).stdout
    assert convert(pgp.unwrap, gnupg.run(*ENCRYPTED, data=inner).stdout, signed=signed) == content


@pytest.mark.parametrize(
    ("how", "spoil", "cause"),
    [
        (("--sign", "-u", "stranger"), bytes, "not the partner's"),
        (("--store",), bytes, "not signed"),
        (
            ("--clearsign", "-u", "bank"),
            lambda text: text.replace(b"1,", b"9,"),
            "does not match",
        ),
        (("--clearsign", "-u", "bank"), lambda text: text + b"P3,1.00\n", "text after"),
        (("--clearsign", "-u", "bank"), lambda text: b"P3,1.00\n" + text, "not signed"),
        (("--clearsign", "-u", "bank"), lambda text: text + text, "more than one|does not match"),
    ],
)
def test_an_inner_signature_is_held_to_the_same(gnupg, convert, how, spoil, cause):
    inner = spoil(gnupg.run(*how, data=payments(2).encode()).stdout)
    with pytest.raises(FileRefusedError, match=cause):
        convert(pgp.unwrap, gnupg.run(*ENCRYPTED, data=inner).stdout)


def test_text_that_only_starts_like_a_message_is_text(gnupg, convert):
    content = "Änderung;Betrag\n".encode("latin-1")
    assert convert(pgp.unwrap, gnupg.run(*SIGNED, *ENCRYPTED, data=content).stdout) == content


def test_probe_finds_a_subkey_that_has_expired(gnupg):
    gnupg.make_key("halved", LONG_AGO, kind="ed25519")
    listing = gnupg.run("--with-colons", "--list-keys", "halved").stdout.decode()
    fingerprint = listing.partition("fpr:")[2].strip(":")[:40]
    gnupg.run(
        LONG_AGO, "--ignore-time-conflict", "--quick-add-key", fingerprint, "cv25519", "encr", "1y"
    )
    (gnupg.home / "halved.asc").write_bytes(gnupg.run("--export", "halved").stdout)
    keys = settings(partnerKeyFile="halved.asc")
    with pytest.raises(PipelineError, match="no PGP key that can encrypt"):
        pgp.probe(keys, gnupg.home)
    assert fingerprint in pgp.probe(keys, gnupg.home, sends=False)
