description: Fetch the day's invoices, decide on them, and send the decisions back
steps:
  fetch:
    transfer: {from: "partner:out/*.dat", to: "inbox/${business_date}/", archive: "partner:done/"}

  load_providers:
    read:
      file: inbox/${business_date}/providers.dat
      copybook:
        path: layouts/providers.cpy
        record_types: {field: rec_type, values: {D: detail, T: trailer}}
    control:
      count: trailer.record_count = count(detail)
    write:
      records: detail
      db: claims
      table: providers
      columns: [provider_id, provider_name, rate]
      create: true
      mode: upsert
      key: provider_id

  sort_invoices:
    after: [fetch]
    read:
      file: inbox/${business_date}/invoices.dat
      copybook: &invoices
        path: layouts/invoices.cpy
        record_types: {field: rec_type, values: {H: header, D: detail, T: trailer}}
    sort: {records: detail, by: [provider_id, claim_id]}
    write: {file: "work/invoices-${business_date}.dat"}

  load_claims:
    after: [load_providers, sort_invoices]
    read:
      file: work/invoices-${business_date}.dat
      copybook: *invoices
    control:
      count: trailer.record_count = count(detail)
      total: trailer.total_amount = sum(detail.amount)
    rules: adjudicate
    write:
      records: detail
      db: claims
      table: claims
      create: true
      map:
        sent_on: to_date(header.file_date, 'YYYYMMDD')
        decided_on: business_date
      columns: [claim_id, provider_id, member_name, served_on, amount, payable, decision, sent_on, decided_on]
    checkpoint: {records: 2000}
    rejects:
      limit: 1
      write: {file: "out/rejects-${business_date}.csv"}

  warn_clerk:
    when: steps.load_claims.rejected > 0
    run: [echo, "${steps.load_claims.rejected} invoices need a clerk: see out/rejects-${business_date}.csv"]
    repeatable: true

  write_decisions:
    after: [load_claims]
    read:
      db: claims
      query: select claim_id, decision, payable from claims where decided_on = :business_date order by claim_id
    write:
      file: out/decisions-${business_date}.dat
      copybook:
        path: layouts/decisions.cpy
        record_types: {field: rec_type, values: {D: detail, T: trailer}}
      trailer:
        record_count: count(*)
        total_payable: sum(payable)

  send:
    transfer: {from: "out/decisions-${business_date}.dat", to: "partner:in/"}
    # The upload goes under a temporary name and is renamed, so it is safe to take up again.
    repeatable: true
