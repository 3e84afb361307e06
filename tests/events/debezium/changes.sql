-- The files beside this one hold the records that Debezium 3.7.1 wrote for these statements,
-- on PostgreSQL 15 with pgoutput and Kafka Connect 4.4.0. A line is a record.
--   wrapped.jsonl    the JSON converter as it comes
--   bare.jsonl       schemas.enable=false, skipped.operations=none
--   flattened.jsonl  ExtractNewRecordState with add.fields=op,ts_us and rewrite-with-tombstone; StringConverter for keys
CREATE TABLE comments (id bigint PRIMARY KEY, body text NOT NULL, likes int NOT NULL DEFAULT 0);
INSERT INTO comments VALUES (1, 'Der Bus kommt heute später.');

-- The connectors start here.
INSERT INTO comments VALUES (6, 'Frauen gehören an den Herd.');
UPDATE comments SET body = 'Das nehme ich zurück.' WHERE id = 6;
DELETE FROM comments WHERE id = 6;

ALTER TABLE comments ALTER body SET STORAGE EXTERNAL;  -- uncompressed, so that 2 kB are stored out of line
INSERT INTO comments VALUES (7, repeat('Der Zug war wieder voll. ', 90));
UPDATE comments SET likes = 1 WHERE id = 7;
UPDATE comments SET id = 8 WHERE id = 7;

BEGIN;
INSERT INTO comments VALUES (9, 'Erste Fassung.');
UPDATE comments SET body = 'Zweite Fassung.' WHERE id = 9;
UPDATE comments SET body = 'Dritte Fassung.' WHERE id = 9;
COMMIT;

ALTER TABLE comments REPLICA IDENTITY FULL;
UPDATE comments SET likes = 2 WHERE id = 8;
DELETE FROM comments WHERE id = 9;
TRUNCATE comments;
