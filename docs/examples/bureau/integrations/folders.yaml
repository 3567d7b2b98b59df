- id: inboxes
  type: LOCAL
  inboundDirectory: data/inbox/{originator}
  filePattern: "*"
  archiveDirectory: data/processed/{originator}
  quarantineDirectory: data/quarantine/{originator}
  minAgeSeconds: 0             # the samples are copied in whole; remove it for real senders

- id: bank
  type: LOCAL
  outboundDirectory: data/bank

- id: from-bank
  type: LOCAL
  inboundDirectory: data/from-bank
  filePattern: "*.bai2"
  archiveDirectory: data/statements
  minAgeSeconds: 0
