id: statements
name: The bank's statements
description: Reads the statements each morning. Their entries are matched to what the bureau has sent.

window:
  timezone: America/New_York
  startDate: 2026-03-02
  calendar: US_FED
  frequency: {startCronExpression: "0 6 * * MON-FRI", endCronExpression: "0 8 * * MON-FRI"}

actions:
  - id: read
    condition: ON_CLOSING
    type: FILE_TO_EVENTS
    executionOrder: 1
    config: {specId: statements, integrationId: from-bank}
