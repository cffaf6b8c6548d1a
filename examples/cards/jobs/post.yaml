description: Post the day's card transactions, charge interest, and write statements
steps:
  post:
    read:
      file: inbox/transactions-${business_date}.csv
      csv:
        fields: {posting_id: integer, account_id: integer, description: text, amount: "decimal(11,2)"}
    # The step changes the table that it looks up, so each transaction sees the balance that the earlier ones left.
    lookup:
      account: {db: cards, table: accounts, key: {account_id: account_id}}
    map:
      new_balance: account.balance + amount
    check:
      known_account: account.account_id is not null
      within_limit: new_balance <= account.credit_limit
    write:
      db: cards
      sql:
        - update accounts set balance = :new_balance where account_id = :account_id
        - insert into postings values (:posting_id, :account_id, :business_date, :description, :amount)
    checkpoint: {records: 200}
    rejects:
      limit: 50%
      write: {file: "out/declined-${business_date}.csv", columns: [record, reason, raw]}

  interest:
    sql:
      db: cards
      statements:
        - >
          insert into postings
          select null, account_id, :business_date, 'Interest', round(balance * 0.015, 2) from accounts where balance > 0
        - update accounts set balance = round(balance + round(balance * 0.015, 2), 2) where balance > 0

  statements:
    read:
      db: cards
      query: >
        select account_id, posted_on, description, amount, balance
        from postings join accounts using (account_id)
        where posted_on = :business_date order by account_id, posting_id is null, posting_id
    write:
      file: out/statements/${business_date}/${account_id}.txt
      report: {template: reports/statement.txt}
