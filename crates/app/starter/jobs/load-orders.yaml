# yaml-language-server: $schema=../.dayend-schemas/job.json
description: Price a file of orders, and load it
params:
  file: {type: path, default: in/orders.csv}
steps:
  load:
    read:
      file: ${file}
      csv:
        fields: {order_id: integer, ordered_on: date, sku: text, quantity: integer, status: text}
    lookup:
      article: {file: in/prices.csv, key: {sku: sku}}
    map:
      total: (quantity * article.price)::decimal(11,2)
      loaded_on: business_date
    check:
      known_article: article.sku is not null
    filter: status is distinct from 'cancelled'
    write: {db: shop, table: orders, create: true}
    rejects: {limit: 10}
