id: payroll
name: Daily payroll to the bank
description: Collects payment files through the day, and sends the bank one NACHA file at 17:00.
clientId: acme
owners: [team:payroll]
tags: [ach]

window:
  timezone: America/New_York
  startDate: 2026-01-05        # the first day that can be backfilled
  calendar: US_FED             # no window opens on a bank holiday
  frequency:
    startCronExpression: "0 8 * * MON-FRI"
    endCronExpression: "0 17 * * MON-FRI"
    recurringInterval: PT15M
  deduplication:
    strategy: FIELD_BASED
    fields: [paymentId]
    lookback: P30D             # a payment that comes again within 30 days is not paid again

actions:
  - id: collect
    condition: RECURRING_WHILE_OPEN
    type: FILE_TO_EVENTS
    executionOrder: 1
    config: {specId: payments, integrationId: inbox}

  - id: final-sweep
    condition: ON_CLOSING
    type: FILE_TO_EVENTS
    executionOrder: 1
    config: {specId: payments, integrationId: inbox}

  - id: send-to-bank
    condition: ON_CLOSING
    type: EVENTS_TO_FILE
    executionOrder: 2
    config: {specId: payments, integrationId: bank}

  # The start of the lake, which lake.yaml carries on.
  - id: keep-payments
    condition: ON_CLOSING
    type: UPSERT
    executionOrder: 3
    config:
      inputId: events
      outputId: payments
      transformers:
        - {type: BLACKLIST, columnBlacklist: [accountNumber]}
        - {type: ADDITIONAL_COLUMNS, additionalColumns: {closedAt: windowClosesAt}}
