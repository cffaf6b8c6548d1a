PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE dayend_store (version bigint not null, revision bigint not null default 0, audit_hash text not null default '', project bigint not null default 0, moved_to text);
INSERT INTO dayend_store VALUES(9,6,'b38c7ce824db3044845d76e939ef27459610e6ab11a22f1d838a161de8d02d53',1,NULL);
CREATE TABLE dayend_snapshots (digest text primary key, body text not null);
INSERT INTO dayend_snapshots VALUES('7ea9b0d23cd08d73955255990354bbf1275ddba31d690872fba38f1fed60ce5a','{"name":"dayend","path":"{folder}/dayend.yaml","folder":"{folder}","text":"connections: {db: \"${env.DB_URL}\"}\n","files":{}}');
INSERT INTO dayend_snapshots VALUES('da7b1378633ae93a5ed6e22c8e845ed57c1554a4833a2d54a910edad1f31d279','{"name":"load","path":"{folder}/jobs/load.yaml","folder":"{folder}","text":"params: {file: path}\ntrigger: {file: in/*.csv, quiet: 100ms}\nsteps:\n  load: {read: {file: \"${file}\"}, write: {db: db, table: claims}}\n","files":{}}');
INSERT INTO dayend_snapshots VALUES('49ca8d9ef66a321018d002c8e423475cb369966f3768a62083ed0d53059993c7','{"name":"payments","path":"{folder}/routes/payments.yaml","folder":"{folder}","text":"from: {topic: payments}\nread: {json: {fields: {account: text, amount: integer}}}\nto:\n  - {file: out/, map: {side: \"''debit''\"}}\n  - {file: out/, map: {side: \"''credit''\"}}\n  - {file: copies/}\n  - {db: db, table: payments}\n","files":{}}');
CREATE TABLE dayend_runs (
       id integer primary key autoincrement, uuid text not null, job text not null, identity text not null, params text not null,
       business_date text not null, state text not null, exit_code bigint, attempt bigint not null,
       snapshot text not null, allow_duplicate bigint not null default 0, once bigint not null, corrects bigint, parent bigint,
       business_key text, held bigint not null default 0, stop_requested bigint not null default 0, owner text,
       seen_at bigint not null, started_at bigint not null, ended_at bigint, served bigint not null default 0, dated bigint not null default 0, choices bigint not null default 0, actor text not null default '', request text not null default '', submitted_by bigint, slot_at bigint, priority bigint not null default 0, urgency bigint not null default 0, rate bigint, waived bigint not null default 0, holds text, waiting text, queued_at bigint not null default 0, begun_at bigint, look_at bigint, revision bigint not null default 0, busy_since bigint, line text);
INSERT INTO dayend_runs VALUES(1,'0eca1424-299f-4244-b786-06f88ea0c794','load','4b86fbc3dd139648b14d3282d79b9a567ce677a7f09f0a45440767e9de52e5df','{"file":"{folder}/.dayend/arrivals/copy-a878377d22c280622afc/a.csv"}','2027-01-02','succeeded',0,1,'da7b1378633ae93a5ed6e22c8e845ed57c1554a4833a2d54a910edad1f31d279',0,0,NULL,NULL,NULL,0,0,NULL,1798870928999,1798870929001,1798870929033,1,1,0,'(scheduler)','e0945f87-23cf-4d49-b285-f9286e62a069',NULL,1798870928998,0,0,NULL,0,NULL,NULL,1798870928998,1798870929001,NULL,5,NULL,NULL);
CREATE TABLE dayend_attempts (
       run_id bigint not null, attempt bigint not null, actor text not null, snapshot text not null, state text,
       started_at bigint not null, ended_at bigint, request text, primary key (run_id, attempt));
INSERT INTO dayend_attempts VALUES(1,1,'(scheduler)','da7b1378633ae93a5ed6e22c8e845ed57c1554a4833a2d54a910edad1f31d279','succeeded',1798870928998,1798870929033,'e0945f87-23cf-4d49-b285-f9286e62a069');
CREATE TABLE dayend_steps (
       run_id bigint not null, part bigint not null, name text not null, ordinal bigint not null, state text not null,
       rc bigint, has_counts bigint not null, records_read bigint not null default 0, written bigint not null default 0,
       filtered bigint not null default 0, rejected bigint not null default 0, tries bigint not null default 0,
       round bigint not null default 0, repeatable bigint not null, held bigint not null default 0, attempt bigint,
       owner text, load_id text, prior_load text, fingerprint text, item text, memo text, output text, message text, hint text,
       raw_head blob, raw_tail blob, wake_at bigint, started_at bigint, ended_at bigint, fence bigint not null default 0, node text, labels text, losses bigint not null default 0, awaits bigint, remote text, task_terms text, pace text, partitions text, rerun_from text,
       primary key (run_id, part, name));
INSERT INTO dayend_steps VALUES(1,0,'load',0,'succeeded',0,1,40,40,0,0,0,0,1,0,1,NULL,'2a885554-61db-4072-9435-d797ed27485b',NULL,'20e1294639876eac12267e03fa41f6be52806bd6106d811538f335bcfb2ae833',NULL,NULL,'',NULL,NULL,X'69642c6e616d652c616d6f756e740a',X'',NULL,1798870929001,1798870929033,1,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE dayend_run_rejects (
       id integer primary key autoincrement, run_id bigint not null, step text not null, part bigint not null, file text not null,
       record bigint not null, byte_offset bigint not null, line bigint not null, field text, reason text not null,
       raw blob not null, carried text not null);
CREATE TABLE dayend_log (
       id integer primary key autoincrement, run_id bigint not null, step text, at bigint not null, level text not null, message text not null);
INSERT INTO dayend_log VALUES(1,1,'load',1798870929033,'info','40 read, 40 written, 0 filtered, 0 rejected in 0.03 s (1,370 records/s)');
CREATE TABLE dayend_audit (
       id integer primary key autoincrement, at bigint not null, actor text not null, action text not null, run_id bigint, detail text not null, job text, hash text not null default '');
INSERT INTO dayend_audit VALUES(1,1798870927982,'server vm','define',NULL,'dayend.yaml added in version 1 7ea9b0d23cd0',NULL,'620db19d8b3ec9cb33d07ccec18440714c070a0a37ddef7da1f90b5af20a4fc2');
INSERT INTO dayend_audit VALUES(2,1798870927982,'server vm','define',NULL,'jobs/load.yaml added in version 1 da7b1378633a','load','03d284c559b985759e34c0d86b8ff0d0f8830e29691530f1df6692259cb0d8b8');
INSERT INTO dayend_audit VALUES(3,1798870927982,'server vm','define',NULL,'routes/payments.yaml added in version 1 49ca8d9ef66a',NULL,'16b37a526af95fd7c3d6e9d53a96add78ffb683a32ed11be2ed15120ba6c81a1');
INSERT INTO dayend_audit VALUES(4,1798870927992,'vm','join',NULL,'process 11780 on vm',NULL,'1758a3760ef502971ae1e47ccda704342535156ec9d8ea8880b50733a143f459');
INSERT INTO dayend_audit VALUES(5,1798870928998,'(scheduler)','submit',1,'the file {folder}/in/a.csv','load','ec51d7179efb851f88d6c042070921b5fe8b0cc04dbd532635446d7a9ec8ec29');
INSERT INTO dayend_audit VALUES(6,1798870929033,'dayend','end',1,'succeeded, exit code 0','load','b38c7ce824db3044845d76e939ef27459610e6ab11a22f1d838a161de8d02d53');
CREATE TABLE dayend_cursors (name text primary key, value text not null);
INSERT INTO dayend_cursors VALUES('folder_content','b6f1814b9cc444d0bf38fc3b1f51fe5660d0142ef1852a0a9fed5342875573d3');
INSERT INTO dayend_cursors VALUES('folder_surveyed','2027-01-02T06:22:07.976569467Z vm {folder}');
INSERT INTO dayend_cursors VALUES('scheduled_through','2027-01-02T06:22:07.991Z 1');
INSERT INTO dayend_cursors VALUES('followed_through','1 1');
INSERT INTO dayend_cursors VALUES('deadlines_through','2027-01-03T18:22:07.993Z');
CREATE TABLE dayend_nodes (
       id text primary key, name text not null, owner text not null, serves bigint not null,
       labels text not null, capacity bigint not null, draining bigint not null, started_at bigint not null,
       seen_at bigint not null, steady_since bigint not null);
INSERT INTO dayend_nodes VALUES('453ad3db120745ce','vm','{"host":"vm","pid":11780,"pid_space":"ee4b83a7-734c-4101-acdb-6fded7bf7f1c pid:[4026531836]","started":"1416700"}',1,'[]',32,0,1798870927992,1798870936000,1798870927992);
CREATE TABLE dayend_versions (
       id bigint primary key, at bigint not null, actor text not null, content text not null, note text not null);
INSERT INTO dayend_versions VALUES(1,1798870927982,'server vm','b6f1814b9cc444d0bf38fc3b1f51fe5660d0142ef1852a0a9fed5342875573d3','dayend.yaml added, jobs/load.yaml added, routes/payments.yaml added');
CREATE TABLE dayend_entries (
       name text not null, since bigint not null, until bigint, snapshot text not null, primary key (name, since));
INSERT INTO dayend_entries VALUES('dayend.yaml',1,NULL,'7ea9b0d23cd08d73955255990354bbf1275ddba31d690872fba38f1fed60ce5a');
INSERT INTO dayend_entries VALUES('jobs/load.yaml',1,NULL,'da7b1378633ae93a5ed6e22c8e845ed57c1554a4833a2d54a910edad1f31d279');
INSERT INTO dayend_entries VALUES('routes/payments.yaml',1,NULL,'49ca8d9ef66a321018d002c8e423475cb369966f3768a62083ed0d53059993c7');
CREATE TABLE dayend_jobs (job text primary key, paused_by text, purged_through text);
CREATE TABLE dayend_usage (name text not null, day text not null, ms bigint not null, primary key (name, day));
CREATE TABLE dayend_slots (
       job text not null, unshifted bigint not null, business_date text not null, run_id bigint,
       dropped bigint not null, through bigint not null, primary key (job, unshifted));
CREATE TABLE dayend_deadlines (
       job text not null, business_date text not null, kind text not null, due_at bigint not null,
       state text not null, primary key (job, business_date, kind));
CREATE TABLE dayend_arrivals (
       job text not null, content text not null, place text not null, run_id bigint not null,
       stamp text, primary key (job, content));
INSERT INTO dayend_arrivals VALUES('load','1f233f184ed001a8ee23a774370504cf04b118d34fd52a02b95c7f544d9b96e0','{folder}/in/a.csv',1,'708 2027-01-02T05:32:25.345124014Z');
CREATE TABLE dayend_sightings (job text not null, place text not null, stamp text not null,
       primary key (job, place));
INSERT INTO dayend_sightings VALUES('load','{folder}/in/a.csv','708 2027-01-02T05:32:25.345124014Z 9986190 1798867945.345124014');
CREATE TABLE dayend_alerts (
       id integer primary key autoincrement, kind text not null, job text not null, run_id bigint, business_date text, summary text not null,
       detail text not null, repeats bigint not null, at bigint not null, due_at bigint not null,
       addressed bigint not null);
INSERT INTO dayend_alerts VALUES(1,'suspended','payments',NULL,NULL,'payments has a suspended message',replace('message 1: db db: payments refused it: the books are closed\n`dayend messages causes` groups them','\n',char(10)),0,1798870934121,1798870934121,1);
CREATE TABLE dayend_deliveries (
       alert bigint not null, channel text not null, tries bigint not null, due_at bigint, error text,
       primary key (alert, channel));
CREATE TABLE dayend_users (
       name text primary key, password_hash text not null, access text not null, created_at bigint not null, subject text);
CREATE TABLE dayend_tokens (
       digest text primary key, kind text not null, name text not null, access text not null,
       created_by text not null, created_at bigint not null, expires_at bigint, used_at bigint, warned bigint not null default 0);
CREATE TABLE dayend_broker (
       uuid text not null, last_id bigint not null, last_at bigint not null, nudges bigint not null);
INSERT INTO dayend_broker VALUES('c5c5a33d76834cfbb482d6176875c9ec',1,1798870931950,0);
CREATE TABLE dayend_messages (
       id integer primary key autoincrement, at bigint not null, mark bigint not null, takers bigint not null, unrouted bigint not null,
       parent bigint, topic text not null, is_private bigint not null, message_key text, sender text not null,
       headers text, details text, body blob not null);
INSERT INTO dayend_messages VALUES(1,1798870931950,-5180921597350799211,1,0,NULL,'payments',0,NULL,'root',NULL,NULL,X'7b226163636f756e74223a2261222c22616d6f756e74223a317d');
CREATE TABLE dayend_message_names (name text primary key, message_id bigint not null, at bigint not null);
CREATE TABLE dayend_message_events (
       id integer primary key autoincrement, message_id bigint not null, subscription text not null, at bigint not null, event text not null,
       actor text, detail text, body blob not null);
INSERT INTO dayend_message_events VALUES(1,1,'payments',1798870932077,'suspended',NULL,'db db: payments refused it: the books are closed',X'');
CREATE TABLE dayend_subscriptions (
       name text primary key, kind text not null, pattern text, condition text, backlog_limit bigint,
       backlog_alert bigint, is_defined bigint not null default 1, offered bigint not null default 0);
INSERT INTO dayend_subscriptions VALUES('payments','route','payments',NULL,NULL,NULL,1,1);
CREATE TABLE dayend_positions (
       subscription text primary key, read_to bigint not null default 0, round bigint not null default 0,
       finished bigint not null default 0, delivered bigint not null default 0, filtered bigint not null default 0,
       discarded bigint not null default 0, paused bigint not null default 0, trouble text, owner text,
       seen_at bigint not null default 0, fence bigint not null default 0, mark bigint not null default 0,
       suspensions_untold bigint not null default 0, is_backlog_told bigint not null default 0,
       keyed_by text, receipt_names text);
INSERT INTO dayend_positions VALUES('payments',1,0,0,0,0,0,0,NULL,'{"host":"vm","pid":11780,"pid_space":"ee4b83a7-734c-4101-acdb-6fded7bf7f1c pid:[4026531836]","started":"1416700"}',1798870936126,1798870927997,-8494500002560977834,0,0,'3ef159e6ce588373ffae0b23e3f637f0','{"db":"db"}');
CREATE TABLE dayend_offers (
       subscription text not null, last_id bigint not null, first_id bigint not null, bytes bigint not null,
       primary key (subscription, last_id));
INSERT INTO dayend_offers VALUES('payments',1,1,26);
CREATE TABLE dayend_holds (
       subscription text not null, message_id bigint not null, lane text not null, state text not null,
       due_at bigint not null, since bigint not null, round bigint not null, tries bigint not null,
       bytes bigint not null, done text not null, reason text, cause text, awaits text,
       primary key (message_id, subscription));
INSERT INTO dayend_holds VALUES('payments',1,'','suspended',0,1798870932069,0,0,26,'["f95807d758ed\tc24e5c7497a7\tf95807d758ed 2b3e5ac7898d 04c61ac6d37a 953bdd916e0b\tfile out/","2b3e5ac7898d\t27e1622efedb\tf95807d758ed 2b3e5ac7898d 04c61ac6d37a 953bdd916e0b\tfile out/ (2)","04c61ac6d37a\t360f88eb8c14\tf95807d758ed 2b3e5ac7898d 04c61ac6d37a 953bdd916e0b\tfile copies/"]','db db: payments refused it: the books are closed','db db: payments refused it: the books are closed',NULL);
CREATE TABLE dayend_xrefs (name text primary key, value text not null, at bigint not null);
CREATE TABLE dayend_owed_replies (
       subscription text not null, message_id bigint not null, run_id bigint not null, reply_to text not null,
       correlation_id text, primary key (subscription, message_id, run_id));
CREATE TABLE dayend_tasks (
       id integer primary key autoincrement, run_id bigint not null, step text not null, part bigint not null, attempt bigint not null,
       state text not null, question text not null, assignee text, opened_at bigint not null, due_at bigint,
       reminded_at bigint not null, is_overdue bigint not null default 0, answers text, remark text,
       closed_by text, closed_at bigint);
CREATE TABLE dayend_starters (run_id bigint not null, name text not null, primary key (run_id, name));
CREATE TABLE dayend_token_makers (token text not null, maker text not null, primary key (token, maker));
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('dayend_audit',6);
INSERT INTO sqlite_sequence VALUES('dayend_runs',1);
INSERT INTO sqlite_sequence VALUES('dayend_log',1);
INSERT INTO sqlite_sequence VALUES('dayend_messages',1);
INSERT INTO sqlite_sequence VALUES('dayend_message_events',1);
INSERT INTO sqlite_sequence VALUES('dayend_alerts',1);
CREATE INDEX dayend_runs_by_date on dayend_runs (identity, business_date);
CREATE INDEX dayend_runs_by_job on dayend_runs (job, id);
CREATE INDEX dayend_runs_by_key on dayend_runs (business_key) where business_key is not null;
CREATE INDEX dayend_runs_by_parent on dayend_runs (parent) where parent is not null;
CREATE INDEX dayend_runs_by_corrected on dayend_runs (corrects) where corrects is not null;
CREATE INDEX dayend_steps_by_state on dayend_steps (run_id, name, state, part);
CREATE INDEX dayend_steps_by_load on dayend_steps (load_id) where load_id is not null;
CREATE INDEX dayend_run_rejects_by_step on dayend_run_rejects (run_id, step, part, file, record, id);
CREATE INDEX dayend_log_by_run on dayend_log (run_id, id);
CREATE INDEX dayend_audit_by_run on dayend_audit (run_id, id);
CREATE INDEX dayend_audit_by_time on dayend_audit (at);
CREATE INDEX dayend_audit_by_job on dayend_audit (job, id);
CREATE INDEX dayend_audit_by_actor on dayend_audit (actor, id);
CREATE INDEX dayend_audit_by_action on dayend_audit (action, id);
CREATE INDEX dayend_runs_by_state on dayend_runs (state, id);
CREATE INDEX dayend_runs_by_identity on dayend_runs (identity, state);
CREATE INDEX dayend_runs_by_job_state on dayend_runs (job, state, id);
CREATE INDEX dayend_runs_by_job_date on dayend_runs (job, business_date, id);
CREATE INDEX dayend_runs_by_day on dayend_runs (business_date, id);
CREATE INDEX dayend_runs_by_revision on dayend_runs (revision);
CREATE INDEX dayend_runs_by_look on dayend_runs (look_at) where look_at is not null;
CREATE UNIQUE INDEX dayend_attempts_by_request on dayend_attempts (request);
CREATE INDEX dayend_steps_in_work on dayend_steps (run_id) where state in ('ready', 'running');
CREATE INDEX dayend_steps_by_awaited on dayend_steps (awaits) where awaits is not null;
CREATE INDEX dayend_slots_by_time on dayend_slots (through);
CREATE INDEX dayend_deadlines_by_state on dayend_deadlines (state, due_at);
CREATE INDEX dayend_arrivals_by_run on dayend_arrivals (run_id);
CREATE INDEX dayend_alerts_by_group on dayend_alerts (job, kind, id);
CREATE INDEX dayend_alerts_due on dayend_alerts (due_at) where addressed = 0;
CREATE INDEX dayend_deliveries_due on dayend_deliveries (due_at) where due_at is not null;
CREATE INDEX dayend_messages_unrouted on dayend_messages (id) where unrouted = 1;
CREATE INDEX dayend_messages_by_parent on dayend_messages (parent) where parent is not null;
CREATE INDEX dayend_message_names_by_age on dayend_message_names (at);
CREATE INDEX dayend_message_events_by_message on dayend_message_events (message_id);
CREATE INDEX dayend_holds_by_lane on dayend_holds (subscription, lane, message_id);
CREATE INDEX dayend_holds_by_state on dayend_holds (subscription, state, due_at, message_id);
CREATE INDEX dayend_holds_by_awaited on dayend_holds (awaits) where awaits is not null;
CREATE INDEX dayend_tasks_by_run on dayend_tasks (run_id, step, part);
CREATE INDEX dayend_tasks_by_state on dayend_tasks (state, id);
CREATE INDEX dayend_runs_by_line on dayend_runs (line, state) where line is not null;
COMMIT;
