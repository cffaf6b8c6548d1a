params: {file: path}
trigger: {file: in/*.csv, quiet: 100ms}
steps:
  load: {read: {file: "${file}"}, write: {db: db, table: claims}}
