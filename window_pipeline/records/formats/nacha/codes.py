"""The transaction codes that can be written, by purpose."""

LIVE, PRENOTE, REMITTANCE = 0, 1, 2
LOAN_DEBIT = 55
REVERSAL = "REVERSAL"  # the description of the only batches that may hold one
PURPOSES = {
    **dict.fromkeys((22, 27, 32, 37, 42, 47, 52, LOAN_DEBIT), LIVE),
    **dict.fromkeys((23, 28, 33, 38, 43, 48, 53), PRENOTE),
    **dict.fromkeys((24, 29, 34, 39), REMITTANCE),
}


REVERSING = {22: 27, 27: 22, 32: 37, 37: 32, 42: 47, 47: 42, 52: LOAN_DEBIT}
OFFSET = "OFFSET"  # the individual id of an offset entry
