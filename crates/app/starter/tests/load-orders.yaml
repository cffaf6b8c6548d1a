# yaml-language-server: $schema=../.dayend-schemas/test.json
description: Orders are priced, a cancelled one is left out, and an unknown article is rejected
job: load-orders
date: 2027-01-29
input:
  text: |
    order_id,ordered_on,sku,quantity,status
    1,2027-01-28,VALVE-8,3,open
    2,2027-01-28,VALVE-8,1,cancelled
    3,2027-01-28,NO-SUCH,1,open
lookups:
  article:
    records:
      - {sku: VALVE-8, price: 12.50}
expect:
  records:
    - {order_id: 1, total: 37.50, loaded_on: 2027-01-29}
  rejects:
    - {record: 3, field: known_article}
  filtered: 1
