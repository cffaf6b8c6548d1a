PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE dayend_store (version bigint not null);
INSERT INTO dayend_store VALUES(1);
CREATE TABLE dayend_snapshots (digest text primary key, body text not null);
INSERT INTO dayend_snapshots VALUES('b2534feabf90bd56024899515d069778d97b36d716c7e68751f0b6b7239d2349','{"name":"night","path":"{folder}/jobs/night.yaml","folder":"{folder}","text":"steps:\n  charge: {sql: {db: db, statements: [\"insert into charges values (1)\"]}}\n  done: {read: {file: done.csv}, write: {db: db, table: claims}}\n  whole: {read: {file: whole.csv}, write: {db: db, table: claims}, checkpoint: {records: 10}, rejects: {limit: 1}}\n  ranges: {after: [done], read: {file: ranges.csv}, write: {db: db, table: claims}, checkpoint: {records: 5}, partitions: 2}\n  keys: {after: [done], read: {file: keys.csv}, write: {db: db, table: claims}, checkpoint: {records: 3}, partitions: {count: 2, key: id}}\n","files":{}}');
CREATE TABLE dayend_runs (
       id integer primary key autoincrement, uuid text not null, job text not null, identity text not null, params text not null,
       business_date text not null, state text not null, exit_code bigint, attempt bigint not null,
       snapshot text not null, allow_duplicate bigint not null default 0, once bigint not null, corrects bigint, parent bigint,
       business_key text, held bigint not null default 0, stop_requested bigint not null default 0, owner text,
       seen_at bigint not null, started_at bigint not null, ended_at bigint);
INSERT INTO dayend_runs VALUES(1,'4de10d6a-d2aa-489d-bc31-036941224293','night','dd2a1a1b1d4c9b48ed0a7d1514b82034161c915474d543739d85fb02201bc4ab','{}','2027-01-04','failed',8,1,'b2534feabf90bd56024899515d069778d97b36d716c7e68751f0b6b7239d2349',0,1,NULL,NULL,NULL,0,0,NULL,1798757613920,1798757613739,1798757613922);
CREATE TABLE dayend_attempts (
       run_id bigint not null, attempt bigint not null, actor text not null, snapshot text not null, state text,
       started_at bigint not null, ended_at bigint, primary key (run_id, attempt));
INSERT INTO dayend_attempts VALUES(1,1,'root','b2534feabf90bd56024899515d069778d97b36d716c7e68751f0b6b7239d2349','failed',1798757613740,1798757613922);
CREATE TABLE dayend_steps (
       run_id bigint not null, part bigint not null, name text not null, ordinal bigint not null, state text not null,
       rc bigint, has_counts bigint not null, records_read bigint not null default 0, written bigint not null default 0,
       filtered bigint not null default 0, rejected bigint not null default 0, tries bigint not null default 0,
       round bigint not null default 0, repeatable bigint not null, held bigint not null default 0, attempt bigint,
       owner text, load_id text, prior_load text, fingerprint text, item text, memo text, output text, message text, hint text,
       raw_head blob, raw_tail blob, wake_at bigint, started_at bigint, ended_at bigint,
       primary key (run_id, part, name));
INSERT INTO dayend_steps VALUES(1,0,'charge',0,'succeeded',0,0,0,0,0,0,0,0,1,0,1,NULL,NULL,NULL,'1622c18e851acf96573974d7a37c8095c3a8ff7977d66aa103b54042ca2e2767',NULL,NULL,'1',NULL,NULL,NULL,NULL,NULL,1798757613743,1798757613754);
INSERT INTO dayend_steps VALUES(1,0,'done',1,'succeeded',0,1,5,5,0,0,0,0,1,0,1,NULL,'a61d7e8a-249d-461a-bea8-4803d4b6ecce',NULL,'a704a41bc27b5b8ebb378146dad84000b3307fc71f811bfce49bcee001caba7d',NULL,NULL,'',NULL,NULL,X'69642c6e616d652c616d6f756e740a',X'',NULL,1798757613755,1798757613799);
INSERT INTO dayend_steps VALUES(1,0,'whole',2,'failed',8,1,20,19,0,1,0,0,1,0,1,NULL,'56648c14-0954-46d5-b0b0-b0ccf2bba3be',NULL,'61ec5e6bc0c6ebf4e61ad792c89debddf6b7c2adb56a40129eef591ed86a9067',NULL,NULL,NULL,replace('whole.csv, record 25 (line 29): field amount: expected a number, found "oops"\n  That is one reject too many: the limit is 1.','\n',char(10)),'fix that record, or raise `rejects.limit` to set bad records aside',X'69642c6e616d652c616d6f756e740a',X'',NULL,1798757613800,1798757613900);
INSERT INTO dayend_steps VALUES(1,0,'ranges',3,'failed',8,1,30,30,0,0,0,0,1,0,1,NULL,'ed5ec8da-e990-4c52-b761-9b055d738210',NULL,'fdc237cde9907616b8ff70d986a31d038242e88d92e0ac06ade8108a377fe4f4',NULL,NULL,NULL,replace('ranges.csv, record 15 (line 18): field amount: expected a number, found "oops"\n  That is one reject too many: the limit is 0.','\n',char(10)),'fix that record, or raise `rejects.limit` to set bad records aside',X'69642c6e616d652c616d6f756e740a',X'',NULL,1798757613800,1798757613920);
INSERT INTO dayend_steps VALUES(1,0,'keys',4,'failed',8,1,19,19,0,0,0,0,1,0,1,NULL,'f121428f-92ca-4bca-814a-a939f73c4494',NULL,'ba2ec7fbfc1ec2479f6c13818eb24fcf545a00a9d8575ba9a2439284b83b306a',NULL,NULL,NULL,replace('keys.csv, record 15 (line 18): field amount: expected a number, found "oops"\n  That is one reject too many: the limit is 0.','\n',char(10)),'fix that record, or raise `rejects.limit` to set bad records aside',X'69642c6e616d652c616d6f756e740a',X'',NULL,1798757613800,1798757613882);
CREATE TABLE dayend_run_rejects (
       id integer primary key autoincrement, run_id bigint not null, step text not null, part bigint not null, file text not null,
       record bigint not null, byte_offset bigint not null, line bigint not null, field text, reason text not null,
       raw blob not null, carried text not null);
INSERT INTO dayend_run_rejects VALUES(1,1,'keys',0,'keys.csv',15,269,18,'amount','expected a number, found "oops"',X'38352c6e616d652038352c6f6f70730a','');
INSERT INTO dayend_run_rejects VALUES(2,1,'whole',0,'whole.csv',5,71,6,'amount','expected a number, found "oops"',X'352c6e616d6520352c6f6f70730a','');
INSERT INTO dayend_run_rejects VALUES(3,1,'ranges',0,'ranges.csv',15,269,18,'amount','expected a number, found "oops"',X'34352c6e616d652034352c6f6f70730a','');
INSERT INTO dayend_run_rejects VALUES(4,1,'whole',0,'whole.csv',25,420,29,'amount','expected a number, found "oops"',X'32352c6e616d652032352c6f6f70730a','');
CREATE TABLE dayend_log (
       id integer primary key autoincrement, run_id bigint not null, step text, at bigint not null, level text not null, message text not null);
INSERT INTO dayend_log VALUES(1,1,'charge',1798757613751,'info','statement 1: 1 rows');
INSERT INTO dayend_log VALUES(2,1,'done',1798757613798,'info','5 read, 5 written, 0 filtered, 0 rejected in 0.04 s (119 records/s)');
INSERT INTO dayend_log VALUES(3,1,'keys',1798757613882,'error',replace('keys.csv, record 15 (line 18): field amount: expected a number, found "oops"\n  That is one reject too many: the limit is 0.\n  hint: fix that record, or raise `rejects.limit` to set bad records aside','\n',char(10)));
INSERT INTO dayend_log VALUES(4,1,'whole',1798757613900,'error',replace('whole.csv, record 25 (line 29): field amount: expected a number, found "oops"\n  That is one reject too many: the limit is 1.\n  hint: fix that record, or raise `rejects.limit` to set bad records aside','\n',char(10)));
INSERT INTO dayend_log VALUES(5,1,'ranges',1798757613919,'error',replace('ranges.csv, record 15 (line 18): field amount: expected a number, found "oops"\n  That is one reject too many: the limit is 0.\n  hint: fix that record, or raise `rejects.limit` to set bad records aside','\n',char(10)));
CREATE TABLE dayend_audit (
       id integer primary key autoincrement, at bigint not null, actor text not null, action text not null, run_id bigint, detail text not null);
INSERT INTO dayend_audit VALUES(1,1798757613740,'root','start',1,'');
INSERT INTO dayend_audit VALUES(2,1798757613923,'dayend','end',1,'failed, exit code 8');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('dayend_runs',1);
INSERT INTO sqlite_sequence VALUES('dayend_audit',2);
INSERT INTO sqlite_sequence VALUES('dayend_log',5);
INSERT INTO sqlite_sequence VALUES('dayend_run_rejects',4);
CREATE INDEX dayend_runs_by_date on dayend_runs (identity, business_date);
CREATE INDEX dayend_runs_by_state on dayend_runs (state, identity);
CREATE INDEX dayend_runs_by_job on dayend_runs (job, id);
CREATE INDEX dayend_runs_by_key on dayend_runs (business_key) where business_key is not null;
CREATE INDEX dayend_runs_by_parent on dayend_runs (parent) where parent is not null;
CREATE INDEX dayend_runs_by_corrected on dayend_runs (corrects) where corrects is not null;
CREATE INDEX dayend_steps_by_state on dayend_steps (run_id, name, state, part);
CREATE INDEX dayend_steps_by_load on dayend_steps (load_id) where load_id is not null;
CREATE INDEX dayend_run_rejects_by_step on dayend_run_rejects (run_id, step, part, file, record, id);
CREATE INDEX dayend_log_by_run on dayend_log (run_id, id);
CREATE INDEX dayend_audit_by_run on dayend_audit (run_id, id);
COMMIT;
