from: {topic: payments}
read: {json: {fields: {account: text, amount: integer}}}
key: account
check: {positive: amount > 0}
to: {db: db, table: payments}
