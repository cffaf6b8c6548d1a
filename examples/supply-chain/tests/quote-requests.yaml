description: Only a request that makes sense starts a quote
route: quote-requests
input:
  records:
    - {quote: Q-1, customer: Acme, sku: VALVE-8, quantity: 2}
    - {quote: Q-2, customer: Acme, sku: VALVE8, quantity: 2}
    - {quote: Q-3, customer: Acme, sku: VALVE-8, quantity: 0}
lookups:
  article:
    records:
      - {sku: VALVE-8}
expect:
  records:
    - {$to: job quote, quote: Q-1, quantity: 2}
  rejects:
    - {record: 2, field: known_article}
    - {record: 3, field: some_quantity}
