PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE payments (account text, amount integer);
INSERT INTO payments VALUES('a',1);
INSERT INTO payments VALUES('fee',1);
INSERT INTO payments VALUES('a',4);
CREATE TABLE dayend_routes (route text primary key, name text not null, fence bigint not null);
INSERT INTO dayend_routes VALUES('4fe8cbad24126267','7f9757bdbc314aacbb1f12a3bb22c0c2/payments to db',1798775790625);
CREATE TABLE dayend_receipts (receipt text primary key, delivered_at bigint not null);
INSERT INTO dayend_receipts VALUES('4fe8cbad24126267:1-1a2cf646ba1.0',1798775794748);
INSERT INTO dayend_receipts VALUES('4fe8cbad24126267:4-1a2cf647b83.0',1798775798845);
CREATE TABLE dayend_loads (
  id text primary key, state text not null, plan text not null, started_at bigint not null);
CREATE TABLE dayend_checkpoints (
  load_id text not null, part bigint not null, fence bigint not null, owner text, seen_at bigint not null,
  records_read bigint not null, written bigint not null, filtered bigint not null, rejected bigint not null,
  mark text not null, output text not null, primary key (load_id, part));
CREATE TABLE dayend_claims (
  target text not null, content text not null, load_id text not null, primary key (target, content));
CREATE TABLE dayend_rejects (
  load_id text not null, part bigint not null, ordinal bigint not null, file text not null,
  record bigint not null, byte_offset bigint not null, line bigint not null, field text, reason text not null,
  raw blob not null, carried text not null, primary key (load_id, part, ordinal));
CREATE TABLE dayend_marks (id text primary key, label text not null, output text);
INSERT INTO dayend_marks VALUES('74a4368c22d6f579a3f837b6846ee679','run 1 of refund, step charge','1');
CREATE TABLE dayend_ledger (id bigint primary key, version bigint not null);
INSERT INTO dayend_ledger VALUES(1,1);
COMMIT;
