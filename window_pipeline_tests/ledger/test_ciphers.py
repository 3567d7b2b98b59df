import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline import ciphers
from window_pipeline.ciphers import CHUNK_BYTES, Decrypted, Key
from window_pipeline.errors import PipelineError
from window_pipeline.spans import InMemory

KEY = Key(bytes(range(32)))
PLAIN = bytes(range(251)) * 400
STORED = CHUNK_BYTES + 16
ciphers.remember(KEY)

offsets = st.builds(
    lambda n, more: max(0, n * CHUNK_BYTES + more), st.integers(0, 3), st.integers(-2, 2)
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(offsets, st.lists(st.tuples(offsets, offsets).map(sorted), max_size=3))
def test_any_part_reads_back(size, spans):
    plain = Decrypted("a", InMemory("a", ciphers.encrypt_bytes(KEY, "a", PLAIN[:size])))
    assert (plain.size, b"".join(plain.whole())) == (size, PLAIN[:size])
    assert plain.read(spans) == [PLAIN[:size][start:stop] for start, stop in spans]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x[:-1],
        lambda x: x[: 32 + 2 * STORED],
        lambda x: x[:32],
        lambda x: x + b"x" * 16,
        lambda x: (
            x[:32] + x[32 + STORED : 32 + 2 * STORED] + x[32 : 32 + STORED] + x[32 + 2 * STORED :]
        ),
        *(
            lambda x, at=at: x[:at] + bytes([x[at] ^ 1]) + x[at + 1 :]
            for at in (0, 5, 20, 40, 70_000)
        ),
        lambda _: ciphers.encrypt_bytes(KEY, "another name", PLAIN),
        lambda _: ciphers.encrypt_bytes(Key.new(), "a", PLAIN),
        lambda _: PLAIN,
    ],
)
def test_no_change_goes_unnoticed(spoil):
    with pytest.raises(PipelineError):
        ciphers.decrypt_bytes("a", spoil(ciphers.encrypt_bytes(KEY, "a", PLAIN)))


def test_the_same_bytes_never_look_the_same():
    assert len({ciphers.encrypt_bytes(KEY, "a", PLAIN)[32:64] for _ in range(3)}) == 3
