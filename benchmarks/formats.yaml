# The formats that formats.py times and fuzz.py feeds. Each has a FileSpec, and a usual number of
# rows. The sample is payments written through that spec, so a format that is only read gives a
# `text` instead: {head, record, tail}, where `record` takes a payment's fields in braces.
# Both it and `tail` take `cents`, and `{rows_and[2]}` in `tail` is the number of rows plus two.
csv:
  rows: 100000
  spec:
    format: CSV
    fields: &payment
      - {name: id}
      - {name: name}
      - {name: routing, type: ROUTING_NUMBER}
      - {name: account, type: ACCOUNT_NUMBER}
      - {name: amount, type: AMOUNT}
      - {name: day, type: DATE}
nacha:
  rows: 100000
  spec:
    format: NACHA
    outbound:
      nacha:
        immediateDestination: "011000015"
        immediateOrigin: "1234567890"
        originatingDfi: "01100001"
        companyName: ACME CORP
        companyId: "1234567890"
        entryDescription: PAYROLL
      fieldMappings:
        - {targetField: transactionCode, defaultValue: "22"}
        - {targetField: routingNumber, sourceField: routing}
        - {targetField: accountNumber, sourceField: account}
        - {targetField: amount, sourceField: amount}
        - {targetField: individualId, sourceField: id}
        - {targetField: individualName, sourceField: name}
fixed-width:
  rows: 100000
  spec:
    format: FIXED_WIDTH
    controlRecord:
      trailerPattern: TRL
      count: {startPosition: 3, length: 9}
      required: false
    fields:
      - {name: id, length: 11}
      - {name: name, length: 30}
      - {name: routing, type: ROUTING_NUMBER, length: 9}
      - {name: account, type: ACCOUNT_NUMBER, length: 17}
      - {name: amount, type: AMOUNT, impliedDecimal: true, length: 10}
      - {name: day, type: DATE, format: yyyyMMdd, length: 8}
    outbound: {footerTemplate: "TRL{recordCount:9}"}
jsonl:
  rows: 100000
  spec: {format: JSONL, fields: *payment}
json:
  rows: 20000
  spec: {format: JSON, fields: *payment}
xlsx:
  rows: 10000
  spec: {format: XLSX, fields: *payment}
parquet:
  rows: 100000
  spec: {format: PARQUET, fields: *payment}
avro:
  rows: 20000
  spec: {format: AVRO, fields: *payment}
bai2:
  rows: 20000
  spec: {format: BAI2}
  text:
    head: "01,BANK,ACME,260305,0200,7,,,2/\n02,ACME,BANK,1,260304,,USD,2/\n03,00123,USD/\n"
    record: "16,451,{cents},Z,{account},{id},{name}\n"
    tail: "49,{cents},{rows_and[2]}/\n98,{cents},1,{rows_and[4]}/\n99,{cents},1,{rows_and[6]}/\n"
