id: payroll
name: Daily payroll to the bank
clientId: acme
tags:
- ach
window:
  timezone: America/New_York
  startDate: '2026-03-02'
  calendar: US_FED
  frequency:
    startCronExpression: 0 0 8 * * MON-FRI
    endCronExpression: 0 0 17 * * MON-FRI
    recurringInterval: PT4H
  deduplication:
    strategy: FIELD_BASED
    fields:
    - paymentId
    lookback: P30D
  thresholds:
  - eventCountThreshold: 3
actions:
- id: collect
  condition: RECURRING_WHILE_OPEN
  type: FILE_TO_EVENTS
  executionOrder: 1
  config:
    specId: payments
    integrationId: inbox
- id: final-sweep
  condition: ON_CLOSING
  type: FILE_TO_EVENTS
  executionOrder: 1
  config:
    specId: payments
    integrationId: inbox
- id: send-to-bank
  condition: ON_CLOSING
  type: EVENTS_TO_FILE
  executionOrder: 2
  config:
    specId: payments
    integrationId: bank
    approval:
      above: 100
  retry:
    maxAttempts: 1
- id: tell-sent
  condition: ON_CLOSING
  type: NOTIFY
  executionOrder: 3
  config:
    channel: WEBHOOK
    template: '{{windowId}} is sent'
    recipients:
    - ${OPS_HOOK}
    - ${TREASURY_HOOK}
  retry:
    maxAttempts: 1
- id: tell-many
  condition: ON_THRESHOLD_REACHED
  type: NOTIFY
  executionOrder: 1
  config:
    channel: WEBHOOK
    template: '{{eventCount}} events'
    recipients:
    - ${OPS_HOOK}
  retry:
    maxAttempts: 1
- id: tell-twice
  condition: ON_DUPLICATE_DETECTED
  type: NOTIFY
  executionOrder: 1
  config:
    channel: WEBHOOK
    template: '{{windowId}} has duplicates'
    recipients:
    - ${OPS_HOOK}
  retry:
    maxAttempts: 1
- id: tell-error
  condition: ON_ERROR
  type: NOTIFY
  executionOrder: 1
  config:
    channel: WEBHOOK
    template: '{{windowId}} failed'
    recipients:
    - ${OPS_HOOK}
  retry:
    maxAttempts: 1
