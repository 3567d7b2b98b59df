id: expenses
name: Expense claims
owners: [team:finance]

window:
  startDate: 2026-03-02
  frequency: {startCronExpression: "0 8 * * MON", endCronExpression: "0 17 * * MON"}

actions:
  - id: collect
    condition: ON_CLOSING
    type: FILE_TO_EVENTS
    executionOrder: 1
    config: {specId: claims, integrationId: claims-in}

  - id: within-budget
    condition: ON_CLOSING
    type: SPENDING_LIMIT
    executionOrder: 2
    config: {amountField: amount, limit: "500.00"}

  - id: pass-on
    condition: ON_CLOSING
    type: EVENTS_TO_FILE
    executionOrder: 3
    config: {specId: claims, integrationId: accounts}
