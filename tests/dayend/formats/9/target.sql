PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE claims (id integer, name varchar(40), amount numeric(11,2));
INSERT INTO claims VALUES(1,'name 1',1.25);
INSERT INTO claims VALUES(2,'name 2',2.25);
INSERT INTO claims VALUES(3,'name 3',3.25);
INSERT INTO claims VALUES(4,'name 4',4.25);
INSERT INTO claims VALUES(5,'name 5',5.25);
INSERT INTO claims VALUES(6,'name 6',6.25);
INSERT INTO claims VALUES(7,replace('two\nlines, 7','\n',char(10)),7.25);
INSERT INTO claims VALUES(8,'name 8',8.25);
INSERT INTO claims VALUES(9,'name 9',9.25);
INSERT INTO claims VALUES(10,'name 10',10.249999999999999999);
INSERT INTO claims VALUES(11,'name 11',11.25);
INSERT INTO claims VALUES(12,'name 12',12.25);
INSERT INTO claims VALUES(13,'name 13',13.25);
INSERT INTO claims VALUES(14,replace('two\nlines, 14','\n',char(10)),14.249999999999999999);
INSERT INTO claims VALUES(15,'name 15',15.25);
INSERT INTO claims VALUES(16,'name 16',16.25);
INSERT INTO claims VALUES(17,'name 17',17.25);
INSERT INTO claims VALUES(18,'name 18',18.25);
INSERT INTO claims VALUES(19,'name 19',19.25);
INSERT INTO claims VALUES(20,'name 20',20.25);
INSERT INTO claims VALUES(21,replace('two\nlines, 21','\n',char(10)),21.25);
INSERT INTO claims VALUES(22,'name 22',22.249999999999999999);
INSERT INTO claims VALUES(23,'name 23',23.25);
INSERT INTO claims VALUES(24,'name 24',24.249999999999999999);
INSERT INTO claims VALUES(25,'name 25',25.25);
INSERT INTO claims VALUES(26,'name 26',26.25);
INSERT INTO claims VALUES(27,'name 27',27.249999999999999999);
INSERT INTO claims VALUES(28,replace('two\nlines, 28','\n',char(10)),28.25);
INSERT INTO claims VALUES(29,'name 29',29.25);
INSERT INTO claims VALUES(30,'name 30',30.25);
INSERT INTO claims VALUES(31,'name 31',31.25);
INSERT INTO claims VALUES(32,'name 32',32.249999999999999999);
INSERT INTO claims VALUES(33,'name 33',33.25);
INSERT INTO claims VALUES(34,'name 34',34.249999999999999999);
INSERT INTO claims VALUES(35,replace('two\nlines, 35','\n',char(10)),35.25);
INSERT INTO claims VALUES(36,'name 36',36.25);
INSERT INTO claims VALUES(37,'name 37',37.249999999999999999);
INSERT INTO claims VALUES(38,'name 38',38.25);
INSERT INTO claims VALUES(39,'name 39',39.25);
INSERT INTO claims VALUES(40,'name 40',40.25);
CREATE TABLE payments (account text, amount integer);
CREATE TABLE dayend_loads (
  id text primary key, state text not null, plan text not null, started_at bigint not null);
INSERT INTO dayend_loads VALUES('2a885554-61db-4072-9435-d797ed27485b','finished','{"targets":[{"name":"claims","mode":"append"}],"inputs":[{"name":"a.csv","digest":"dfc33cd6e29638e3fcaa3173c001c8aa18779d204aa9f5eb3bff4284c0c062c3","size":708,"surround":"acb065a9ea7e4af2e1ce898ce4e1ac204472475f2a866275790068662f90d6d8","first_records":["4996e055ef035e44","114cb63af7f3519d","1423b9739b5ac7cb","1064e349fca69dff","a0d02fa750726218","9c92435f1f14f76e","bb3438d6af30e2d6","c88584216170d164"],"readings":[["id","decimal-point"],["amount","decimal-point"]],"records":null,"controls_hold":false}],"split":{"starts":[{"input":0,"position":{"offset":0,"records":0,"lines":0},"prefix_digest":"","own_digest":0}]},"business_date":"2027-01-02","label":"run 1 of load, step load","worker":{"token":"0eca1424-299f-4244-b786-06f88ea0c794/load/0","patterns":"1b21a4c175df34de","params":{}}}',1798870929025);
CREATE TABLE dayend_checkpoints (
  load_id text not null, part bigint not null, fence bigint not null, owner text, seen_at bigint not null,
  records_read bigint not null, written bigint not null, filtered bigint not null, rejected bigint not null,
  mark text not null, output text not null, primary key (load_id, part));
INSERT INTO dayend_checkpoints VALUES('2a885554-61db-4072-9435-d797ed27485b',0,1,NULL,1798870929030,40,40,0,0,'{"input":1,"position":{"offset":0,"records":0,"lines":0},"prefix_digest":"","own_digest":0}','');
CREATE TABLE dayend_claims (
  target text not null, content text not null, load_id text not null, primary key (target, content));
INSERT INTO dayend_claims VALUES('claims','dfc33cd6e29638e3fcaa3173c001c8aa18779d204aa9f5eb3bff4284c0c062c3','2a885554-61db-4072-9435-d797ed27485b');
CREATE TABLE dayend_rejects (
  load_id text not null, part bigint not null, ordinal bigint not null, file text not null,
  record bigint not null, byte_offset bigint not null, line bigint not null, field text, reason text not null,
  raw blob not null, carried text not null, primary key (load_id, part, ordinal));
CREATE TABLE dayend_marks (id text primary key, label text not null, output text);
CREATE TABLE dayend_ledger (id bigint primary key, version bigint not null);
INSERT INTO dayend_ledger VALUES(1,2);
CREATE TABLE dayend_openings (
  target text not null, opening bigint not null, load_id text not null, input bigint not null,
  primary key (target, opening, load_id, input));
INSERT INTO dayend_openings VALUES('claims',-2629967286994890386,'2a885554-61db-4072-9435-d797ed27485b',0);
INSERT INTO dayend_openings VALUES('claims',-1953381055426081207,'2a885554-61db-4072-9435-d797ed27485b',0);
INSERT INTO dayend_openings VALUES('claims',-1596711258886163666,'2a885554-61db-4072-9435-d797ed27485b',0);
INSERT INTO dayend_openings VALUES('claims',-1530787808445948887,'2a885554-61db-4072-9435-d797ed27485b',0);
INSERT INTO dayend_openings VALUES('claims',3684464736353861613,'2a885554-61db-4072-9435-d797ed27485b',0);
CREATE TABLE dayend_samples (
  load_id text not null, input bigint not null, part bigint not null, sample text not null,
  primary key (load_id, input, part));
INSERT INTO dayend_samples VALUES('2a885554-61db-4072-9435-d797ed27485b',0,0,'{"specimens":[[34,8495906046534594606],[13,4059430772920908864],[26,8219509688181883465],[5,3744452600395544784],[39,12954281360719561057],[18,7038015272952476637],[31,12962292499346720190],[10,7196806806487401008],[23,9961438565648979971],[2,962840346776242685],[36,16222173319602795616],[15,3005241882365096394],[28,12845071015643282446],[7,2162735358818436252],[20,7922802430701973848],[33,4204210517671583601],[12,3810137716186141430],[25,3525949527143474923],[4,4662393638188438733],[38,16543323784366675661],[17,16757609408429401177],[30,1199452765205068882],[9,17581627968409901120],[22,1773133410395345280],[1,6824793500757326573],[35,11999484401304893305],[14,112922625151293705],[27,7634878478136341755],[6,15717197824299593857],[40,9259018598894719266],[19,12854623195990650897],[32,10992796826011789931],[11,2874354480913826755],[24,11913018854023349371],[3,12462316941892577631],[37,16140065738375988361],[16,16820971794099857546],[29,2057447060211904489],[8,16772993226345021839],[21,4333147844221266806]],"records":40}');
CREATE TABLE dayend_routes (route text primary key, name text not null, fence bigint not null);
INSERT INTO dayend_routes VALUES('b689a5cd5669c919','c5c5a33d76834cfbb482d6176875c9ec/payments to db',1798870927997);
CREATE TABLE dayend_receipts (receipt text primary key, delivered_at bigint not null);
CREATE TRIGGER closed before insert on payments begin select raise(abort, 'the books are closed'); end;
COMMIT;
