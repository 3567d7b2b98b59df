id: bureau
name: Clients' payrolls to the bank
description: Collects each client's files, and sends the bank one NACHA file at each cut-off.
originators: originators.csv

window:
  timezone: America/New_York
  startDate: 2026-03-02
  calendar: US_FED
  cutoffs:
    - {at: "10:30", sameDay: true}
    - {at: "14:45", sameDay: true}
    - {at: "20:00"}
  frequency: {recurringInterval: PT15M}
  deduplication:
    strategy: FIELD_BASED
    fields: [paymentId]        # within one client
    lookback: P30D

actions:
  - id: collect
    condition: RECURRING_WHILE_OPEN
    type: FILE_TO_EVENTS
    executionOrder: 1
    config: {specId: payments, integrationId: inboxes}

  - id: final-sweep
    condition: ON_CLOSING
    type: FILE_TO_EVENTS
    executionOrder: 1
    config: {specId: payments, integrationId: inboxes}

  - id: send-to-bank
    condition: ON_CLOSING
    type: EVENTS_TO_FILE
    executionOrder: 2
    config:
      specId: payments
      integrationId: bank
      holdUntil: {field: effectiveDate, leadBankingDays: 1}
