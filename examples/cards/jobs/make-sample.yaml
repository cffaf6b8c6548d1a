description: Open some invented accounts, and make a day's transactions for them
params:
  transactions: {type: integer, default: 2000}
steps:
  tables:
    sql:
      db: cards
      statements:
        - >
          create table accounts (
            account_id integer primary key, balance numeric(11,2) not null, credit_limit numeric(11,2) not null)
        - >
          create table postings (
            posting_id integer, account_id integer not null references accounts, posted_on date not null,
            description text not null, amount numeric(11,2) not null)
        - >
          insert into accounts
          with recursive counting (n) as (select 1 union all select n + 1 from counting where n < 20)
          select n, 0, 1000 + 100 * n from counting

  transactions:
    read:
      db: cards
      query: >
        with recursive counting (n) as (select 1 union all select n + 1 from counting where n < :transactions)
        select n from counting
    write:
      file: inbox/transactions-${business_date}.csv
      map:
        posting_id: n
        account_id: n * 13 % 20 + 1
        description: case when n % 7 = 0 then 'Payment' else 'Purchase ' || n end
        amount: case when n % 7 = 0 then -150.00 else (n * 7919 % 9000 + 100) * 0.01 end
      columns: [posting_id, account_id, description, amount]
