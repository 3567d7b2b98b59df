# A profile without a window is a feed: its actions run in the order that their data needs.
id: lake
name: Payroll tables
description: Keeps each payee's history, and sums up each day.
owners: [team:data]

dataObjects:
  payments:
    type: DELTA
    path: data/lake/~{id}
    table: {name: payments, primaryKey: [paymentId]}
    metadata: {description: "Every accepted payment, without its account number.", layer: staging}
    constraints:
      - {name: positive, expression: amount > 0}
  payee-history:
    type: DELTA
    path: data/lake/~{id}
    table: {name: payee_history, primaryKey: [name]}
    metadata: {description: "Each payee's bank, and since when.", layer: history}
  daily-summary:
    type: PARQUET
    path: data/lake/~{id}
    metadata: {description: "What was accepted each day, and for how many who have changed banks.", layer: reports}

actions:
  follow-payees:
    type: HISTORIZE
    inputId: payments
    outputId: payee-history
    transformers:
      - {type: DEDUPLICATE, rankingExpression: closedAt}
      - {type: WHITELIST, columnWhitelist: [name, routingNumber]}

  sum-up:
    type: CUSTOM_DATA_FRAME
    inputIds: [payments, payee-history]
    outputIds: [daily-summary]
    transformers:
      - type: SQL
        code:
          banks: select name, count(*) as banks from payee_history group by name
          daily-summary: |
            select to_date(from_utc_timestamp(closedAt, 'America/New_York')) as day,
                   count(*) as payments,
                   sum(amount) as total,
                   count_if(banks > 1) as toChangedBanks
            from payments join banks using (name)
            group by day
