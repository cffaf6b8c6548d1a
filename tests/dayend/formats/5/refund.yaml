steps:
  charge:
    sql: {db: db, statements: ["insert into payments values ('fee', 1)"]}
  approve:
    task: {role: operator, form: {amount: integer}, self_approval: true}
  pay:
    sql: {db: db, statements: ["insert into payments values ('refund', :steps.approve.answers.amount)"]}
