from: {topic: payments}
read: {json: {fields: {account: text, amount: integer}}}
to:
  - {file: out/, map: {side: "'debit'"}}
  - {file: out/, map: {side: "'credit'"}}
  - {file: copies/}
  - {db: db, table: payments}
