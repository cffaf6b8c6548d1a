PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE dayend_store (version bigint not null, revision bigint not null default 0, audit_hash text not null default '', project bigint not null default 0, moved_to text);
INSERT INTO dayend_store VALUES(5,10,'8a44c15af30e8eb14cf11ba91b2452805ca7463710905e5ca62c40a58589ee97',1,NULL);
CREATE TABLE dayend_snapshots (digest text primary key, body text not null);
INSERT INTO dayend_snapshots VALUES('7ea9b0d23cd08d73955255990354bbf1275ddba31d690872fba38f1fed60ce5a','{"name":"dayend","path":"{folder}/dayend.yaml","folder":"{folder}","text":"connections: {db: \"${env.DB_URL}\"}\n","files":{}}');
INSERT INTO dayend_snapshots VALUES('c1028f822f5bee72840c06a0ba5cf501096c4ead141b60ef5139f4842487aa13','{"name":"refund","path":"{folder}/jobs/refund.yaml","folder":"{folder}","text":"steps:\n  charge:\n    sql: {db: db, statements: [\"insert into payments values (''fee'', 1)\"]}\n  approve:\n    task: {role: operator, form: {amount: integer}, self_approval: true}\n  pay:\n    sql: {db: db, statements: [\"insert into payments values (''refund'', :steps.approve.answers.amount)\"]}\n","files":{}}');
INSERT INTO dayend_snapshots VALUES('81d6678454ac7545090b34b26bdb50531251c741da67535086fc3836c93d51d2','{"name":"payments","path":"{folder}/routes/payments.yaml","folder":"{folder}","text":"from: {topic: payments}\nread: {json: {fields: {account: text, amount: integer}}}\nkey: account\ncheck: {positive: amount > 0}\nto: {db: db, table: payments}\n","files":{}}');
CREATE TABLE dayend_runs (
       id integer primary key autoincrement, uuid text not null, job text not null, identity text not null, params text not null,
       business_date text not null, state text not null, exit_code bigint, attempt bigint not null,
       snapshot text not null, allow_duplicate bigint not null default 0, once bigint not null, corrects bigint, parent bigint,
       business_key text, held bigint not null default 0, stop_requested bigint not null default 0, owner text,
       seen_at bigint not null, started_at bigint not null, ended_at bigint, served bigint not null default 0, dated bigint not null default 0, choices bigint not null default 0, actor text not null default '', request text not null default '', submitted_by bigint, slot_at bigint, priority bigint not null default 0, urgency bigint not null default 0, rate bigint, waived bigint not null default 0, holds text, waiting text, queued_at bigint not null default 0, begun_at bigint, look_at bigint, revision bigint not null default 0);
INSERT INTO dayend_runs VALUES(1,'60718f8d-21f8-452f-a0bf-a49f39182265','refund','aa3caf5d2965314d39cdeb79e9306e265caf14d02bd702199f2b7c4ca4b9a939','{}','2027-01-01','running',NULL,1,'c1028f822f5bee72840c06a0ba5cf501096c4ead141b60ef5139f4842487aa13',0,0,NULL,NULL,NULL,0,0,NULL,1798775794626,1798775794818,NULL,1,0,0,'root','0ad29ded8aab677b1c3966614f3dd5e2117f501e758f7cb67ca9a0ebd210280c',NULL,NULL,0,0,NULL,0,NULL,NULL,1798775794626,1798775794818,1798862194859,6);
CREATE TABLE dayend_attempts (
       run_id bigint not null, attempt bigint not null, actor text not null, snapshot text not null, state text,
       started_at bigint not null, ended_at bigint, request text, primary key (run_id, attempt));
INSERT INTO dayend_attempts VALUES(1,1,'root','c1028f822f5bee72840c06a0ba5cf501096c4ead141b60ef5139f4842487aa13',NULL,1798775794626,NULL,'0ad29ded8aab677b1c3966614f3dd5e2117f501e758f7cb67ca9a0ebd210280c');
CREATE TABLE dayend_steps (
       run_id bigint not null, part bigint not null, name text not null, ordinal bigint not null, state text not null,
       rc bigint, has_counts bigint not null, records_read bigint not null default 0, written bigint not null default 0,
       filtered bigint not null default 0, rejected bigint not null default 0, tries bigint not null default 0,
       round bigint not null default 0, repeatable bigint not null, held bigint not null default 0, attempt bigint,
       owner text, load_id text, prior_load text, fingerprint text, item text, memo text, output text, message text, hint text,
       raw_head blob, raw_tail blob, wake_at bigint, started_at bigint, ended_at bigint, fence bigint not null default 0, node text, labels text, losses bigint not null default 0, awaits bigint, remote text, task_terms text, pace text,
       primary key (run_id, part, name));
INSERT INTO dayend_steps VALUES(1,0,'charge',0,'succeeded',0,0,0,0,0,0,0,0,1,0,1,NULL,NULL,NULL,'f9d59b1f782a304ccd6af76b747169f2233114b58cf4e7c568b0bef0d9b1f3c8',NULL,NULL,'1',NULL,NULL,NULL,NULL,NULL,1798775794818,1798775794853,1,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO dayend_steps VALUES(1,0,'approve',1,'waiting',NULL,0,0,0,0,0,0,0,1,0,1,NULL,NULL,NULL,'88a04ae005829f52c023ae856bd7449c68a0b40b43355ab8f15dcd4a1f89cc1d',NULL,NULL,NULL,'waiting for task 1, which is offered to the role operator',NULL,NULL,NULL,1798862194859,1798775794853,NULL,1,NULL,NULL,0,NULL,NULL,'708a523539951cf807be53c4b31b0a59c631a20e50e372a4d09f6433b60ce327',NULL);
INSERT INTO dayend_steps VALUES(1,0,'pay',2,'pending',NULL,0,0,0,0,0,0,0,1,0,NULL,NULL,NULL,NULL,'ce457a2b19c869b0d5c96d637072cfef0d753f42ffe1034b3302e8d96a3cf03c',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL);
CREATE TABLE dayend_run_rejects (
       id integer primary key autoincrement, run_id bigint not null, step text not null, part bigint not null, file text not null,
       record bigint not null, byte_offset bigint not null, line bigint not null, field text, reason text not null,
       raw blob not null, carried text not null);
CREATE TABLE dayend_log (
       id integer primary key autoincrement, run_id bigint not null, step text, at bigint not null, level text not null, message text not null);
INSERT INTO dayend_log VALUES(1,1,'charge',1798775794846,'info','statement 1: 1 rows');
INSERT INTO dayend_log VALUES(2,1,'approve',1798775794860,'info','task 1 is new, and is offered to the role operator: approve');
CREATE TABLE dayend_audit (
       id integer primary key autoincrement, at bigint not null, actor text not null, action text not null, run_id bigint, detail text not null, job text, hash text not null default '');
INSERT INTO dayend_audit VALUES(1,1798775790566,'root','token-create',NULL,'billing {"role":"operator","jobs":[]}',NULL,'6bd6c4047e84e2affba55c878058dc3573a92560238b0d0409e35dd26c21ba5c');
INSERT INTO dayend_audit VALUES(2,1798775790594,'server vm','define',NULL,'dayend.yaml added in version 1 7ea9b0d23cd0',NULL,'300e6528e3382399b349eef68c0f44eb1685f8fa3e83315d76bbae8bf00253ab');
INSERT INTO dayend_audit VALUES(3,1798775790594,'server vm','define',NULL,'jobs/refund.yaml added in version 1 c1028f822f5b','refund','64fb35883ad78e7882175c390bda863c5b5af57d756a86946b2ecba8e8521d0f');
INSERT INTO dayend_audit VALUES(4,1798775790594,'server vm','define',NULL,'routes/payments.yaml added in version 1 81d6678454ac',NULL,'afe09fdc044d061f985d9fab04d81f57cb8d671eeab794bd279b055d9c920b00');
INSERT INTO dayend_audit VALUES(5,1798775790609,'vm','join',NULL,'process 7681 on vm',NULL,'52a0afc64c22e9f8ca0377ebc75db21ba49939f644f8b0669da222b62951425c');
INSERT INTO dayend_audit VALUES(6,1798775794605,'root','set-xref',NULL,'1 in all: accounts a = A-1',NULL,'c2a5bf27aa57e6bbc428e73d0e2e71f29b15c308867706a20279c451e2fe05e3');
INSERT INTO dayend_audit VALUES(7,1798775794626,'root','submit',1,'','refund','0654559b78ec9757aed333429f105602d3ffc5e4b0b98bde6018672487d42038');
INSERT INTO dayend_audit VALUES(8,1798775794859,'dayend','task-open',1,'task 1: approve; offered to the role operator','refund','aad468314764437ab93f72f240b990dc50069ad9e477818bd002fbd384713ac4');
INSERT INTO dayend_audit VALUES(9,1798775797642,'root','pause-route',NULL,'payments',NULL,'8a44c15af30e8eb14cf11ba91b2452805ca7463710905e5ca62c40a58589ee97');
CREATE TABLE dayend_cursors (name text primary key, value text not null);
INSERT INTO dayend_cursors VALUES('folder_content','e5f51a438a6a3da6b2063a7c74fd0134c508f6c99bd140d616812daeee4a50b9');
INSERT INTO dayend_cursors VALUES('folder_surveyed','2027-01-01T03:56:30.587327495Z vm {folder}');
INSERT INTO dayend_cursors VALUES('deadlines_through','2027-01-02T15:56:30.611Z');
INSERT INTO dayend_cursors VALUES('scheduled_through','2027-01-01T03:56:30.611Z 1');
INSERT INTO dayend_cursors VALUES('followed_through','2 1');
CREATE TABLE dayend_nodes (
       id text primary key, name text not null, owner text not null, serves bigint not null,
       labels text not null, capacity bigint not null, draining bigint not null, started_at bigint not null,
       seen_at bigint not null, steady_since bigint not null);
INSERT INTO dayend_nodes VALUES('5cf7a8683fcc44cb','vm','{"host":"vm","pid":7681,"pid_space":"5dd23f2e-83be-4a7d-8e10-d11afb96deff pid:[4026531836]","started":"2458021"}',1,'[]',32,0,1798775790609,1798775798625,1798775790609);
CREATE TABLE dayend_versions (
       id bigint primary key, at bigint not null, actor text not null, content text not null, note text not null);
INSERT INTO dayend_versions VALUES(1,1798775790594,'server vm','e5f51a438a6a3da6b2063a7c74fd0134c508f6c99bd140d616812daeee4a50b9','dayend.yaml added, jobs/refund.yaml added, routes/payments.yaml added');
CREATE TABLE dayend_entries (
       name text not null, since bigint not null, until bigint, snapshot text not null, primary key (name, since));
INSERT INTO dayend_entries VALUES('dayend.yaml',1,NULL,'7ea9b0d23cd08d73955255990354bbf1275ddba31d690872fba38f1fed60ce5a');
INSERT INTO dayend_entries VALUES('jobs/refund.yaml',1,NULL,'c1028f822f5bee72840c06a0ba5cf501096c4ead141b60ef5139f4842487aa13');
INSERT INTO dayend_entries VALUES('routes/payments.yaml',1,NULL,'81d6678454ac7545090b34b26bdb50531251c741da67535086fc3836c93d51d2');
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
CREATE TABLE dayend_sightings (job text not null, place text not null, stamp text not null,
       primary key (job, place));
CREATE TABLE dayend_alerts (
       id integer primary key autoincrement, kind text not null, job text not null, run_id bigint, business_date text, summary text not null,
       detail text not null, repeats bigint not null, at bigint not null, due_at bigint not null,
       addressed bigint not null);
INSERT INTO dayend_alerts VALUES(1,'task','refund',1,NULL,'task 1 is new, and is offered to the role operator: approve','answer it in the console, or see `dayend tasks show 1`',0,1798775794859,1798775794859,1);
INSERT INTO dayend_alerts VALUES(2,'suspended','payments',NULL,NULL,'payments has a suspended message',replace('message 2: positive: check positive failed: `amount > 0`, where amount is -2\n`dayend messages causes` groups them','\n',char(10)),0,1798775796772,1798775796772,1);
CREATE TABLE dayend_deliveries (
       alert bigint not null, channel text not null, tries bigint not null, due_at bigint, error text,
       primary key (alert, channel));
CREATE TABLE dayend_users (
       name text primary key, password_hash text not null, access text not null, created_at bigint not null, subject text);
CREATE TABLE dayend_tokens (
       digest text primary key, kind text not null, name text not null, access text not null,
       created_by text not null, created_at bigint not null, expires_at bigint);
INSERT INTO dayend_tokens VALUES('11d54d40706f470e8bc1d5e02b729daa7234c8a039d749859dac374797647028','named','billing','{"role":"operator","jobs":[]}','root',1798775790541,NULL);
CREATE TABLE dayend_broker (
       uuid text not null, last_id bigint not null, last_at bigint not null, nudges bigint not null);
INSERT INTO dayend_broker VALUES('7f9757bdbc314aacbb1f12a3bb22c0c2',4,1798775798659,1);
CREATE TABLE dayend_messages (
       id integer primary key autoincrement, at bigint not null, mark bigint not null, takers bigint not null, unrouted bigint not null,
       parent bigint, topic text not null, is_private bigint not null, message_key text, sender text not null,
       headers text, details text, body blob not null);
INSERT INTO dayend_messages VALUES(1,1798775794593,-5012651303144736944,1,0,NULL,'payments',0,NULL,'root',NULL,NULL,X'7b226163636f756e74223a2261222c22616d6f756e74223a317d');
INSERT INTO dayend_messages VALUES(2,1798775794593,-5012651303144736944,1,0,NULL,'payments',0,NULL,'root',NULL,NULL,X'7b226163636f756e74223a2262222c22616d6f756e74223a2d327d');
INSERT INTO dayend_messages VALUES(3,1798775794593,-5012651303144736944,1,0,NULL,'payments',0,NULL,'root',NULL,NULL,X'7b226163636f756e74223a2262222c22616d6f756e74223a337d');
INSERT INTO dayend_messages VALUES(4,1798775798659,-7782152464376675958,1,0,NULL,'payments',0,NULL,'root',NULL,NULL,X'7b226163636f756e74223a2261222c22616d6f756e74223a347d0a');
CREATE TABLE dayend_message_names (name text primary key, message_id bigint not null, at bigint not null);
INSERT INTO dayend_message_names VALUES('payments fourth',4,1798775798659);
CREATE TABLE dayend_message_events (
       id integer primary key autoincrement, message_id bigint not null, subscription text not null, at bigint not null, event text not null,
       actor text, detail text, body blob not null);
INSERT INTO dayend_message_events VALUES(1,2,'payments',1798775794760,'suspended',NULL,'positive: check positive failed: `amount > 0`, where amount is -2',X'');
CREATE TABLE dayend_subscriptions (
       name text primary key, kind text not null, pattern text, condition text, backlog_limit bigint,
       backlog_alert bigint, is_defined bigint not null default 1, offered bigint not null default 0);
INSERT INTO dayend_subscriptions VALUES('payments','route','payments',NULL,NULL,NULL,1,4);
CREATE TABLE dayend_positions (
       subscription text primary key, read_to bigint not null default 0, round bigint not null default 0,
       finished bigint not null default 0, delivered bigint not null default 0, filtered bigint not null default 0,
       discarded bigint not null default 0, paused bigint not null default 0, trouble text, owner text,
       seen_at bigint not null default 0, fence bigint not null default 0, mark bigint not null default 0,
       suspensions_untold bigint not null default 0, is_backlog_told bigint not null default 0,
       keyed_by text, receipt_names text);
INSERT INTO dayend_positions VALUES('payments',3,0,1,1,0,0,1,NULL,'{"host":"vm","pid":7681,"pid_space":"5dd23f2e-83be-4a7d-8e10-d11afb96deff pid:[4026531836]","started":"2458021"}',1798775794691,1798775790625,-8732178466067263685,0,0,'4c24fb8ba29dcf1ab070c17ca590b51e','{"db":"db"}');
CREATE TABLE dayend_offers (
       subscription text not null, last_id bigint not null, first_id bigint not null, bytes bigint not null,
       primary key (subscription, last_id));
INSERT INTO dayend_offers VALUES('payments',3,1,79);
INSERT INTO dayend_offers VALUES('payments',4,4,27);
CREATE TABLE dayend_holds (
       subscription text not null, message_id bigint not null, lane text not null, state text not null,
       due_at bigint not null, since bigint not null, round bigint not null, tries bigint not null,
       bytes bigint not null, done text not null, reason text, cause text, awaits text,
       primary key (message_id, subscription));
INSERT INTO dayend_holds VALUES('payments',2,'=b','suspended',0,1798775794757,0,0,27,'[]','positive: check positive failed: `amount > 0`, where amount is -2','positive: check positive failed: `amount > …`, where amount is …',NULL);
INSERT INTO dayend_holds VALUES('payments',3,'=b','held',0,1798775794757,0,0,26,'[]',NULL,NULL,NULL);
CREATE TABLE dayend_xrefs (name text primary key, value text not null, at bigint not null);
INSERT INTO dayend_xrefs VALUES('accounts a','A-1',1798775794605);
CREATE TABLE dayend_owed_replies (
       subscription text not null, message_id bigint not null, run_id bigint not null, reply_to text not null,
       correlation_id text, primary key (subscription, message_id, run_id));
CREATE TABLE dayend_tasks (
       id integer primary key autoincrement, run_id bigint not null, step text not null, part bigint not null, attempt bigint not null,
       state text not null, question text not null, assignee text, opened_at bigint not null, due_at bigint,
       reminded_at bigint not null, is_overdue bigint not null default 0, answers text, remark text,
       closed_by text, closed_at bigint);
INSERT INTO dayend_tasks VALUES(1,1,'approve',0,1,'open','{"title":"approve","details":{},"form":[{"name":"amount","label":"amount","type":"integer","description":null,"optional":false,"default":null,"choices":[]}],"offered_to":{"role":"operator"},"escalates_to":null,"self_approval":true,"outlives_rejection":false}',NULL,1798775794859,NULL,1798775794859,0,NULL,NULL,NULL,NULL);
CREATE TABLE dayend_starters (run_id bigint not null, name text not null, primary key (run_id, name));
INSERT INTO dayend_starters VALUES(1,'root');
CREATE TABLE dayend_token_makers (token text not null, maker text not null, primary key (token, maker));
INSERT INTO dayend_token_makers VALUES('billing','root');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('dayend_audit',9);
INSERT INTO sqlite_sequence VALUES('dayend_messages',4);
INSERT INTO sqlite_sequence VALUES('dayend_runs',1);
INSERT INTO sqlite_sequence VALUES('dayend_message_events',1);
INSERT INTO sqlite_sequence VALUES('dayend_log',2);
INSERT INTO sqlite_sequence VALUES('dayend_tasks',1);
INSERT INTO sqlite_sequence VALUES('dayend_alerts',2);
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
COMMIT;
