"""All that the ledger itself must hold encrypted."""

from __future__ import annotations

from sqlalchemy import Connection, select

from window_pipeline import ciphers
from window_pipeline.ciphers import Key
from window_pipeline.ledger import chain, facts, schema
from window_pipeline.ledger.account_rules import ACCOUNT_RULES
from window_pipeline.ledger.blobs.encrypted import VALUE
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.spans import InMemory


def bring_under(db: Connection, key: Key) -> None:
    """Whether they are in the clear, or under a key that this process knows."""

    def anew(name: str, text: str) -> str:
        return ciphers.encrypt_text(key, name, ciphers.decrypt_text(name, text))

    signer = chain.signer_of(db) or chain.new_signer(db)
    facts.write(db, facts.SIGNING_KEY, anew(facts.SIGNING_KEY, signer.secret))
    for rule in ACCOUNT_RULES.all(db):
        corrections = rule.corrections and {n: anew(VALUE, v) for n, v in rule.corrections.items()}
        ACCOUNT_RULES.set(db, rule.id, account=anew(VALUE, rule.account), corrections=corrections)
    held = select(schema.segments.c.id).where(schema.segments.c.content.is_not(None))
    for segment_id in db.scalars(held).all():
        blob = SEGMENTS.get(db, segment_id).blob
        content = blob.content or b""
        if ciphers.key_id_of(InMemory(blob.key, content)):
            content = ciphers.decrypt_bytes(blob.key, content)
        SEGMENTS.set(db, segment_id, content=ciphers.encrypt_bytes(key, blob.key, content))
