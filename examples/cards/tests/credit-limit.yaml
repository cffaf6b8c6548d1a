description: A transaction may reach the credit limit, and not pass it
job: post
step: post
input:
  text: |
    posting_id,account_id,description,amount
    1,10,Groceries,100.00
    2,20,Groceries,100.01
    3,30,Groceries,5.00
lookups:
  account:
    records:
      - {account_id: 10, balance: 900.00, credit_limit: 1000}
      - {account_id: 20, balance: 900.00, credit_limit: 1000}
expect:
  records:
    - {posting_id: 1, new_balance: 1000.00}
  rejects:
    - {record: 2, field: within_limit}
    - {record: 3, field: known_account}
