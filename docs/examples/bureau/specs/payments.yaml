# The layout of a client that names no other, and the file for the bank.
id: payments
name: Payroll payments
format: CSV
hasHeader: true

fields:
  - {name: paymentId, columnName: payment_id, type: STRING}
  - {name: name, type: STRING}
  - {name: routingNumber, columnName: routing_number, type: ROUTING_NUMBER}
  - {name: accountNumber, columnName: account_number, type: ACCOUNT_NUMBER, sensitive: true}
  - {name: amount, type: AMOUNT, scale: 2}
  - {name: effectiveDate, columnName: effective_date, type: DATE, required: false}

outbound:
  format: NACHA
  fileNamingPattern: "ACH_{year}{month}{day}_{sequence}.ach"
  nacha:
    immediateDestination: "011000015"
    immediateDestinationName: EXAMPLE BANK
    immediateOrigin: "1234567890"
    immediateOriginName: PAYROLL BUREAU
    originatingDfi: "01100001"
    companyName: PAYROLL BUREAU
    companyId: "1234567890"
    secCode: PPD
    entryDescription: PAYROLL
  fieldMappings:
    - {sourceField: paymentId, targetField: individualId}
    - {sourceField: name, targetField: individualName}
    - {sourceField: routingNumber, targetField: routingNumber}
    - {sourceField: accountNumber, targetField: accountNumber}
    - {sourceField: amount, targetField: amount}
    - {sourceField: effectiveDate, targetField: effectiveDate}
    - {targetField: transactionCode, defaultValue: "22"}
