steps:
  charge: {sql: {db: db, statements: ["insert into charges values (1)"]}}
  done: {read: {file: done.csv}, write: {db: db, table: claims}}
  whole: {read: {file: whole.csv}, write: {db: db, table: claims}, checkpoint: {records: 10}, rejects: {limit: 1}}
  ranges: {after: [done], read: {file: ranges.csv}, write: {db: db, table: claims}, checkpoint: {records: 5}, partitions: 2}
  keys: {after: [done], read: {file: keys.csv}, write: {db: db, table: claims}, checkpoint: {records: 3}, partitions: {count: 2, key: id}}
