# Other layouts of the same fields.
- id: semicolons
  format: CSV
  delimiter: ";"
  hasHeader: true
  fields:
    - {name: name, columnName: Employee, type: STRING}
    - {name: paymentId, columnName: Ref, type: STRING}
    - {name: effectiveDate, columnName: Pay date, type: DATE, format: MM/dd/yyyy, required: false}
    - {name: amount, columnName: Net pay, type: AMOUNT, scale: 2}
    - {name: routingNumber, columnName: ABA, type: ROUTING_NUMBER}
    - {name: accountNumber, columnName: Account, type: ACCOUNT_NUMBER, sensitive: true}

- id: fixed-width
  format: FIXED_WIDTH
  fields:
    - {name: paymentId, length: 6, type: STRING}
    - {name: name, length: 14, type: STRING}
    - {name: routingNumber, length: 9, type: ROUTING_NUMBER}
    - {name: accountNumber, length: 8, type: ACCOUNT_NUMBER, sensitive: true}
    - {name: amount, length: 9, type: AMOUNT, scale: 2, impliedDecimal: true}
    - {name: effectiveDate, length: 8, type: DATE, format: yyyyMMdd, required: false}
