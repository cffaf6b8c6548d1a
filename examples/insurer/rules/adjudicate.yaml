description: What an invoice is worth, and whether a person must look at it
lookup:
  provider: {db: claims, table: providers, key: {provider_id: provider_id}}
map:
  served_on: to_date(served_on, 'YYYYMMDD')
  payable: (amount * provider.rate)::decimal(9,2)
  decision: case when amount > 900 then 'REVIEW' else 'PAY' end
check:
  known_provider: provider.provider_id is not null
filter: claim_status is distinct from 'VOID'
