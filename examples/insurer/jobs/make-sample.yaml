description: Play the partner's mainframe, and make its two EBCDIC files of invented data
params:
  invoices: {type: integer, default: 20000}
  folder: {type: path, default: partner/out}
steps:
  numbers:
    sql:
      db: sqlite:sample.db
      statements:
        - drop table if exists numbers
        - create table numbers (n integer)
        - >
          insert into numbers
          with recursive counting (n) as (select 1 union all select n + 1 from counting where n < :invoices)
          select n from counting

  providers:
    read: {db: "sqlite:sample.db", query: select n from numbers where n <= 60}
    write:
      file: ${folder}/providers.dat
      copybook:
        path: layouts/providers.cpy
        record_types: {field: rec_type, values: {D: detail, T: trailer}}
      map:
        provider_id: "'P' || lpad(n::text, 5, '0')"
        provider_name: "'Clinic ' || n"
        rate: 0.7 + n % 7 * 0.05
      columns: [provider_id, provider_name, rate]
      trailer: {record_count: count(*)}

  invoices:
    read: {db: "sqlite:sample.db", query: select n from numbers}
    write:
      file: ${folder}/invoices.dat
      copybook:
        path: layouts/invoices.cpy
        record_types: {field: rec_type, values: {H: header, D: detail, T: trailer}}
      map:
        claim_id: n
        # Two invoices come from providers who are not under contract.
        provider_id: >-
          case n when 77 then 'P0002X' when 678 then 'P0004X'
          else 'P' || lpad((n * 7 % 60 + 1)::text, 5, '0') end
        member_name: "'Member ' || (n * 31 % 9000 + 1000)"
        served_on: business_date - n % 30
        amount: (n * 7919 % 100000 + 500) * 0.01
        claim_status: case when n % 50 = 0 then 'VOID' else 'OPEN' end
      columns: [claim_id, provider_id, member_name, served_on, amount, claim_status]
      header: {file_date: business_date}
      trailer: {record_count: count(*), total_amount: sum(amount)}
