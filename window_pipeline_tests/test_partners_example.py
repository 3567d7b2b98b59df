"""The example in docs/examples/partners, with a real or emulated server behind each integration."""

import io
import json
import shutil
from contextlib import ExitStack

import achkit
import polars as pl
import pytest

from window_pipeline_tests.channels.streams.ends import payment
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, WINDOW, entries, payments
from window_pipeline_tests.servers import minio, sftp, smtp
from window_pipeline_tests.servers.gnupg import PASSPHRASE
from window_pipeline_tests.servers.kafka import MockKafka

ACCOUNT = "735190468"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_it_runs_end_to_end_and_no_secret_is_kept_or_shown(
    site,
    stack,
    gnupg,
    sftp_server,
    minio_server,
    postgres_server,
):
    for part in ("profiles", "specs", "integrations"):
        shutil.rmtree(site.root / part)
        shutil.copytree(ROOT / "docs/examples/partners" / part, site.root / part)
    partner, bank = sftp_server, stack.enter_context(sftp.sftp_server())
    inbox, outbox, bucket = partner.new_folder(), bank.new_folder(), minio_server.new_bucket()
    kafka = MockKafka("payment-requests", "payment-requests-dlq", "large-payments")
    mail = stack.enter_context(smtp.SmtpServer(site.root))
    database = postgres_server.new_database()
    with site.editing("integrations/partners.yaml") as integrations:
        by_id = {item["id"]: item for item in integrations}
        by_id["partner"].update(
            port=partner.port,
            username=sftp.USER,
            remoteInboundDirectory=str(inbox),
            minAgeSeconds=0,
        )
        by_id["bank"].update(
            port=bank.port, username=sftp.USER, remoteOutboundDirectory=str(outbox)
        )
        by_id["lake"].update(bucketName=bucket, endpoint=f"http://127.0.0.1:{minio_server.port}")
        by_id["mail"].update(mail.keys)
    hosts = (f"[127.0.0.1]:{server.port} {server.host_key()}\n" for server in (partner, bank))
    site.write("keys/known_hosts", "".join(hosts))
    key_files = {"keys/ours.key": gnupg.home / "ours.key", "keys/bank_ed25519": bank.private_key}
    for name, path in (key_files | {"keys/partner.asc": gnupg.home / "bank.asc"}).items():
        site.write(name, path.read_text())
    secrets = {
        "PARTNER_PASSWORD": partner.password,
        "PGP_PASSPHRASE": PASSPHRASE,
        "HR_PASSWORD": postgres_server.password,
        "LAKE_KEYS": f"{minio.ACCESS_KEY}:{minio_server.secret}",
        "MAIL_PASSWORD": smtp.PASSWORD,
    }
    environment = secrets | {
        "KAFKA_SERVERS": kafka.servers,
        "HR_URL": postgres_server.url(database),
    }
    environment |= {"PARTNER_HOST": "127.0.0.1", "BANK_HOST": "127.0.0.1"}

    wrapped = ("--sign", "--local-user", "bank", "--encrypt", "--recipient", "ours")
    (inbox / "pay.csv.pgp").write_bytes(gnupg.run(*wrapped, data=payments(2).encode()).stdout)
    kafka.send("payment-requests", json.dumps(payment(3, "2500.00") | {"account_number": ACCOUNT}))
    with postgres_server.connect(database) as db:
        db.execute(
            "CREATE TABLE payslips AS SELECT date '2026-03-02' pay_day FROM generate_series(1, 3)"
        )

    # Each secret is first sent with a flaw, so that every kind of refusal is on record too.
    answers = [site.spawn("validate", "--connect", **environment)]
    assert answers[0].returncode == 0, answers[0].stderr
    site.tick(MORNING)
    for name in (
        "PARTNER_PASSWORD",
        "PGP_PASSPHRASE",
        "HR_PASSWORD",
        "LAKE_KEYS",
        "MAIL_PASSWORD",
        None,
    ):
        flawed = environment | ({name: environment[name] + "x"} if name else {})
        answers.append(site.spawn("run", "payroll", "--window", WINDOW, "--now", CUT_OFF, **flawed))
        assert answers[-1].returncode == (1 if name else 0), (name, answers[-1].stderr)

    (sent,) = outbox.iterdir()
    assert achkit.validate(sent.read_text())["ok"]
    assert [entry[39:41] for entry in entries(sent)] == ["P1", "P2", "P3"]
    assert [message.value() for message in kafka.messages("large-payments")] == [
        b'{"id":"P3","amount":2500.00}'
    ]

    def stored(key):
        return minio_server.client.get_object(Bucket=bucket, Key=f"daily/{key}")["Body"].read()

    assert stored("payroll_ledger_20260302_1.csv").split() == [
        b"id,amount",
        b"P1,10.00",
        b"P2,10.00",
        b"P3,2500.00",
    ]
    archive = pl.read_parquet(io.BytesIO(stored(f"archive/2026/{WINDOW}.parquet")))
    assert archive["accountNumber"].to_list() == ["100001", "100002", ACCOUNT]
    assert sent.name in mail.mails[-1].text

    kept = [path for path in site.files(site.root / ".state") if "segments" not in path.parts]
    assert any("runs" in path.parts for path in kept)
    record = b"".join(path.read_bytes() for path in kept)
    record += "".join(answer.stdout + answer.stderr for answer in answers).encode()
    record += "".join(letter.text for letter in mail.mails).encode()
    key_lines = [max(path.read_text().split(), key=len) for path in key_files.values()]
    hidden = [*(value.rpartition(":")[2] for value in secrets.values()), *key_lines, ACCOUNT]
    spellings = {form for text in hidden for form in (text, json.dumps(text)[1:-1])}
    assert WINDOW.encode() in record
    assert [text for text in spellings if text.encode() in record] == []
