description: Post the day's premiums to the ledger
uses: {warehouse: 1}
steps:
  prepare:
    sql: {db: ledger, statements: [create table if not exists postings (n integer)]}
  post:
    read: {file: in/premiums.csv}
    write: {db: ledger, table: postings}
    rate: 400
    partitions: 2
    checkpoint: {records: 400}
  reconcile: {shell: echo reconciled}
