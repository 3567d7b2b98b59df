id: claims
name: Expense claims
format: PAIRS
fields:
  - {name: claim, type: STRING}
  - {name: amount, type: AMOUNT, scale: 2}
