BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	CONSTRAINT counters_pk PRIMARY KEY (name)
);
INSERT INTO "counters" VALUES('inputs',2);
INSERT INTO "counters" VALUES('nacha-file:011000015:1234567890:2026-03-02',1);
INSERT INTO "counters" VALUES('nacha-trace:01100001',4);
INSERT INTO "counters" VALUES('sequence bank payments 2026-03-02',1);
CREATE TABLE cursors (
	id TEXT NOT NULL, 
	position JSON, 
	claim TEXT, 
	receipt JSON, 
	CONSTRAINT cursors_pk PRIMARY KEY (id)
);
CREATE TABLE deliveries (
	id TEXT NOT NULL, 
	window_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	dispatch_id INTEGER NOT NULL, 
	integration_key TEXT NOT NULL, 
	day TEXT NOT NULL, 
	name TEXT NOT NULL, 
	records BIGINT NOT NULL, 
	totals JSON NOT NULL, 
	blob JSON NOT NULL, 
	manifest JSON, 
	state VARCHAR(32) NOT NULL, 
	upload TEXT, 
	confirmed BIGINT NOT NULL, 
	by_hand BOOLEAN NOT NULL, 
	delivered_at DATETIME, 
	retention_days INTEGER, 
	pruned_at DATETIME, 
	CONSTRAINT deliveries_pk PRIMARY KEY (id), 
	CONSTRAINT deliveries_delivered_has_time_ck CHECK ((state = 'DELIVERED') = (delivered_at IS NOT NULL)), 
	CONSTRAINT deliveries_intent_has_upload_ck CHECK (state <> 'PUBLISHING' OR upload IS NOT NULL), 
	CONSTRAINT deliveries_dispatch_id_fk FOREIGN KEY(dispatch_id) REFERENCES dispatches (id), 
	CONSTRAINT deliveries_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id), 
	CONSTRAINT deliveries_integration_key_day_name_uq UNIQUE (integration_key, day, name), 
	CONSTRAINT deliveries_window_id_number_uq UNIQUE (window_id, number), 
	CONSTRAINT deliveries_state_ck CHECK (state IN ('PENDING', 'PUBLISHING', 'DELIVERED', 'IN_DOUBT'))
);
INSERT INTO "deliveries" VALUES('payroll_20260302T130000Z-1','payroll_20260302T130000Z',1,1,'bank','2026-03-02','ACH_20260302_1.ach',4,'{"amount": "6550.64"}','{"key": "payroll_20260302T130000Z/47eba9115327489ca92fbe632d9e4d01.out", "size": 950, "sha256": "74291daae842efc7f4cce59a6ee9cbf29322b8f65e183038906071ad700b3e22"}','{"key": "payroll_20260302T130000Z/0b03aa0198dd4853af4c1cc159e5417a.manifest.parquet", "size": 883, "sha256": "db2fdaefaa095ad542244628d810176f9b4fe8a374bbc1a190e6071a0ec7a5f2"}','DELIVERED',NULL,0,0,'2026-03-02 22:00:00.000000',NULL,NULL);
CREATE TABLE dispatches (
	id INTEGER NOT NULL, 
	window_id TEXT NOT NULL, 
	firing_id INTEGER NOT NULL, 
	action_id TEXT NOT NULL, 
	integration_key TEXT NOT NULL, 
	spec_key TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	first BIGINT NOT NULL, 
	stop BIGINT NOT NULL, 
	filtered BIGINT NOT NULL, 
	filtered_totals JSON NOT NULL, 
	filtered_list JSON, 
	withheld BIGINT NOT NULL, 
	withheld_totals JSON NOT NULL, 
	withheld_list JSON, 
	CONSTRAINT dispatches_pk PRIMARY KEY (id), 
	CONSTRAINT dispatches_range_ck CHECK (filtered + withheld <= stop - first), 
	CONSTRAINT dispatches_firing_id_fk FOREIGN KEY(firing_id) REFERENCES firings (id), 
	CONSTRAINT dispatches_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id)
);
INSERT INTO "dispatches" VALUES(1,'payroll_20260302T130000Z',3,'send-to-bank','bank','payments','',0,4,0,'{}',NULL,0,'{"amount": "0.00"}',NULL);
CREATE TABLE firings (
	id INTEGER NOT NULL, 
	window_id TEXT NOT NULL, 
	condition VARCHAR(32) NOT NULL, 
	"key" TEXT NOT NULL, 
	status VARCHAR(32) NOT NULL, 
	attempt INTEGER NOT NULL, 
	cause JSON NOT NULL, 
	fired_at DATETIME NOT NULL, 
	watch_at DOUBLE, 
	launches INTEGER NOT NULL, 
	run_id TEXT, 
	owner TEXT, 
	CONSTRAINT firings_pk PRIMARY KEY (id), 
	CONSTRAINT firings_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id), 
	CONSTRAINT firings_window_id_condition_key_uq UNIQUE (window_id, condition, "key"), 
	CONSTRAINT firings_condition_ck CHECK (condition IN ('ON_OPEN', 'RECURRING_WHILE_OPEN', 'ON_THRESHOLD_REACHED', 'ON_DUPLICATE_DETECTED', 'ON_MANUAL_TRIGGER', 'ON_CLOSING', 'ON_EMPTY_CLOSE', 'ON_ERROR')), 
	CONSTRAINT firings_status_ck CHECK (status IN ('PENDING', 'RUNNING', 'SUCCESS', 'FAILED', 'SKIPPED', 'TIMEOUT'))
);
INSERT INTO "firings" VALUES(1,'payroll_20260302T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-02 13:20:00.000000',NULL,1,'ba4f3d97792041da8418c58e0547b669',NULL);
INSERT INTO "firings" VALUES(2,'payroll_20260302T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-02 13:20:00.000000',NULL,1,'f72355c9e8f044f2a1f0c1b10d0d6a7d',NULL);
INSERT INTO "firings" VALUES(3,'payroll_20260302T130000Z','ON_CLOSING','','SUCCESS',1,'{}','2026-03-02 22:00:00.000000',NULL,1,'21ca6edce88244a8ad5cf18dbe58bb68',NULL);
INSERT INTO "firings" VALUES(4,'payroll_20260303T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-03 13:20:00.000000',NULL,1,'03395e8659bd43d09a1fbfbaea91bad6',NULL);
INSERT INTO "firings" VALUES(5,'payroll_20260303T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-03 13:20:00.000000',NULL,1,'38ca26cb25944106a741893ce937dc72',NULL);
CREATE TABLE identities (
	kind TEXT NOT NULL, 
	id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	CONSTRAINT identities_pk PRIMARY KEY (kind, id)
);
INSERT INTO "identities" VALUES('integration','bank','bank');
INSERT INTO "identities" VALUES('profile','payroll','payroll');
INSERT INTO "identities" VALUES('integration','inbox','inbox');
INSERT INTO "identities" VALUES('spec','payments','payments');
CREATE TABLE inputs (
	id BIGINT NOT NULL, 
	window_id TEXT NOT NULL, 
	result_id INTEGER, 
	integration_key TEXT NOT NULL, 
	spec_key TEXT NOT NULL, 
	claim TEXT NOT NULL, 
	name TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	sha256 TEXT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	repeats BIGINT, 
	taken_at DATETIME NOT NULL, 
	received BIGINT NOT NULL, 
	accepted BIGINT NOT NULL, 
	rejected BIGINT NOT NULL, 
	duplicates BIGINT NOT NULL, 
	conflicts BIGINT NOT NULL, 
	warnings BIGINT NOT NULL, 
	totals JSON NOT NULL, 
	control_count BIGINT, 
	control_totals JSON NOT NULL, 
	error TEXT, 
	CONSTRAINT inputs_pk PRIMARY KEY (id), 
	CONSTRAINT inputs_balance_ck CHECK (received = accepted + rejected + duplicates), 
	CONSTRAINT inputs_repeats_fk FOREIGN KEY(repeats) REFERENCES inputs (id), 
	CONSTRAINT inputs_result_id_fk FOREIGN KEY(result_id) REFERENCES results (id), 
	CONSTRAINT inputs_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id), 
	CONSTRAINT inputs_claim_uq UNIQUE (claim), 
	CONSTRAINT inputs_state_ck CHECK (state IN ('TAKEN', 'REPEATED', 'REFUSED', 'RELEASED'))
);
INSERT INTO "inputs" VALUES(1,'payroll_20260302T130000Z',1,'inbox','payments','7aa1d863afa44c7c90f13533f4469f00','monday.csv',492,'74b2d891efd7cead0cedd62fe952c47240cd5dc803b927e3e9b9a2b3920b12cd','TAKEN',NULL,'2026-03-02 13:20:00.000000',7,4,2,1,0,0,'{"amount": "7631.19"}',NULL,'{}',NULL);
INSERT INTO "inputs" VALUES(2,'payroll_20260303T130000Z',4,'inbox','payments','2b4424cd23b441498a519e5ee74f0f0b','tuesday.csv',158,'eca23297a6b1f342ce3f90a9ccf2fcdb7ab51901fa8bd5e83b7527efae7f9b4c','TAKEN',NULL,'2026-03-03 13:20:00.000000',2,2,0,0,0,0,'{"amount": "20.00"}',NULL,'{}',NULL);
CREATE TABLE leases (
	name TEXT NOT NULL, 
	token TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT leases_pk PRIMARY KEY (name)
);
CREATE TABLE operations (
	id INTEGER NOT NULL, 
	window_id TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	who TEXT NOT NULL, 
	operation TEXT NOT NULL, 
	reason TEXT, 
	details JSON NOT NULL, 
	CONSTRAINT operations_pk PRIMARY KEY (id), 
	CONSTRAINT operations_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id)
);
CREATE TABLE plans (
	digest TEXT NOT NULL, 
	body TEXT NOT NULL, 
	CONSTRAINT plans_pk PRIMARY KEY (digest)
);
INSERT INTO "plans" VALUES('ad235c84fff4c8842f99953af883df80e9a743775e330d7c7f10acf776c5af0c','{"profile": {"id": "payroll", "name": "Daily payroll to the bank", "clientId": "acme", "tags": ["ach"], "window": {"frequency": {"startCronExpression": "0 0 8 * * MON-FRI", "endCronExpression": "0 0 17 * * MON-FRI", "recurringInterval": "PT15M"}, "timezone": "America/New_York", "deduplication": {"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P30D"}, "startDate": "2026-01-05", "calendar": "US_FED"}, "actions": [{"id": "collect", "condition": "RECURRING_WHILE_OPEN", "type": "FILE_TO_EVENTS", "config": {"specId": "payments", "integrationId": "inbox"}, "executionOrder": 1}, {"id": "final-sweep", "condition": "ON_CLOSING", "type": "FILE_TO_EVENTS", "config": {"specId": "payments", "integrationId": "inbox"}, "executionOrder": 1}, {"id": "send-to-bank", "condition": "ON_CLOSING", "type": "EVENTS_TO_FILE", "config": {"specId": "payments", "integrationId": "bank"}, "executionOrder": 2}]}, "specs": {"payments": {"id": "payments", "name": "Payroll payments", "format": "CSV", "hasHeader": true, "fields": [{"name": "paymentId", "type": "STRING", "columnName": "payment_id"}, {"name": "name", "type": "STRING"}, {"name": "routingNumber", "type": "ROUTING_NUMBER", "columnName": "routing_number"}, {"name": "accountNumber", "type": "ACCOUNT_NUMBER", "columnName": "account_number", "sensitive": true}, {"name": "amount", "type": "AMOUNT", "scale": 2}, {"name": "effectiveDate", "type": "DATE", "columnName": "effective_date"}], "correctionRules": [{"ruleId": "trim-name", "field": "name", "correctionType": "TRIM", "applyOrder": 1}, {"ruleId": "upper-name", "field": "name", "correctionType": "UPPERCASE", "applyOrder": 2}], "validationRules": [{"ruleId": "positive-amount", "field": "amount", "ruleType": "MIN_VALUE", "value": "0.01", "message": "The amount must be positive"}], "outbound": {"format": "NACHA", "fieldMappings": [{"sourceField": "paymentId", "targetField": "individualId"}, {"sourceField": "name", "targetField": "individualName"}, {"sourceField": "routingNumber", "targetField": "routingNumber"}, {"sourceField": "accountNumber", "targetField": "accountNumber"}, {"sourceField": "amount", "targetField": "amount"}, {"sourceField": "effectiveDate", "targetField": "effectiveDate"}, {"targetField": "transactionCode", "defaultValue": "22"}], "fileNamingPattern": "ACH_{year}{month}{day}_{sequence}.ach", "nacha": {"immediateDestination": "011000015", "immediateDestinationName": "EXAMPLE BANK", "immediateOrigin": "1234567890", "immediateOriginName": "ACME CORP", "originatingDfi": "01100001", "companyName": "ACME CORP", "companyId": "1234567890", "secCode": "PPD", "entryDescription": "PAYROLL"}}}}, "files": {}}');
CREATE TABLE profiles (
	"key" TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	horizon DATETIME NOT NULL, 
	CONSTRAINT profiles_pk PRIMARY KEY ("key")
);
INSERT INTO "profiles" VALUES('payroll','2026-03-02 12:59:59.000000','2026-03-02 13:00:00.000000');
CREATE TABLE results (
	id INTEGER NOT NULL, 
	firing_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	action_id TEXT NOT NULL, 
	type TEXT NOT NULL, 
	status VARCHAR(32) NOT NULL, 
	started_at DATETIME, 
	completed_at DATETIME, 
	records BIGINT NOT NULL, 
	retry_count INTEGER NOT NULL, 
	error TEXT, 
	details JSON NOT NULL, 
	CONSTRAINT results_pk PRIMARY KEY (id), 
	CONSTRAINT results_firing_id_fk FOREIGN KEY(firing_id) REFERENCES firings (id), 
	CONSTRAINT results_firing_id_attempt_action_id_uq UNIQUE (firing_id, attempt, action_id), 
	CONSTRAINT results_status_ck CHECK (status IN ('PENDING', 'RUNNING', 'SUCCESS', 'FAILED', 'SKIPPED', 'TIMEOUT'))
);
INSERT INTO "results" VALUES(1,2,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-02 13:20:00.000000','2026-03-02 13:20:00.000000',7,0,NULL,'{"files": 1}');
INSERT INTO "results" VALUES(2,3,1,'final-sweep','FILE_TO_EVENTS','SUCCESS','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',0,0,NULL,'{"files": 0}');
INSERT INTO "results" VALUES(3,3,1,'send-to-bank','EVENTS_TO_FILE','SUCCESS','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',4,0,NULL,'{"delivered": ["ACH_20260302_1.ach"]}');
INSERT INTO "results" VALUES(4,5,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-03 13:20:00.000000','2026-03-03 13:20:00.000000',2,0,NULL,'{"files": 1}');
CREATE TABLE runs (
	run_id TEXT NOT NULL, 
	firing_id INTEGER NOT NULL, 
	CONSTRAINT runs_pk PRIMARY KEY (run_id), 
	CONSTRAINT runs_firing_id_fk FOREIGN KEY(firing_id) REFERENCES firings (id)
);
INSERT INTO "runs" VALUES('ba4f3d97792041da8418c58e0547b669',1);
INSERT INTO "runs" VALUES('f72355c9e8f044f2a1f0c1b10d0d6a7d',2);
INSERT INTO "runs" VALUES('21ca6edce88244a8ad5cf18dbe58bb68',3);
INSERT INTO "runs" VALUES('03395e8659bd43d09a1fbfbaea91bad6',4);
INSERT INTO "runs" VALUES('38ca26cb25944106a741893ce937dc72',5);
CREATE TABLE segments (
	id INTEGER NOT NULL, 
	window_id TEXT NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	first BIGINT, 
	records BIGINT NOT NULL, 
	totals JSON NOT NULL, 
	blob JSON NOT NULL, 
	CONSTRAINT segments_pk PRIMARY KEY (id), 
	CONSTRAINT segments_events_have_positions_ck CHECK ((kind = 'EVENTS') = (first IS NOT NULL)), 
	CONSTRAINT segments_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id), 
	CONSTRAINT segments_window_id_first_uq UNIQUE (window_id, first), 
	CONSTRAINT segments_kind_ck CHECK (kind IN ('EVENTS', 'REJECTS', 'DUPLICATES'))
);
INSERT INTO "segments" VALUES(1,'payroll_20260302T130000Z','EVENTS',0,4,'{"amount": "6550.64"}','{"key": "payroll_20260302T130000Z/ea94a3d2d5dd4be18f06a9a1fef3cc8c.events.parquet", "size": 2142, "sha256": "72e3aa8c017fa49d9a3b5c30871b7ea5379c5d11b55bc088d400af930966d316"}');
INSERT INTO "segments" VALUES(2,'payroll_20260302T130000Z','REJECTS',NULL,2,'{"amount": "100.00"}','{"key": "payroll_20260302T130000Z/aec88190bb9c475abb6def9765041673.rejects.parquet", "size": 2664, "sha256": "c914786677f9478e0f2873ed8c84b045137ca0de8d62f797ce24d35616a63523"}');
INSERT INTO "segments" VALUES(3,'payroll_20260302T130000Z','DUPLICATES',NULL,1,'{"amount": "980.55"}','{"key": "payroll_20260302T130000Z/c77f83bf7574460193e000baf32935f5.duplicates.parquet", "size": 2493, "sha256": "e5603f5c16e0555a8201314cfea97e55e44c1ca42e44b4286e07cc01d1d4328e"}');
INSERT INTO "segments" VALUES(4,'payroll_20260303T130000Z','EVENTS',0,2,'{"amount": "20.00"}','{"key": "payroll_20260303T130000Z/0373858497e0422ba69eb8f49c9fa852.events.parquet", "size": 1971, "sha256": "c9fc82366a509c5ebaedf63b13c94a23df18ced1ccd3e6a60b96b1ac27481a01"}');
CREATE TABLE windows (
	id TEXT NOT NULL, 
	profile_key TEXT NOT NULL, 
	partition_key TEXT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	origin VARCHAR(32) NOT NULL, 
	"plan" TEXT NOT NULL, 
	opens_at DATETIME NOT NULL, 
	closes_at DATETIME NOT NULL, 
	planned_close DATETIME NOT NULL, 
	deadline_at DATETIME, 
	sealed_at DATETIME, 
	closed_at DATETIME, 
	accepted BIGINT NOT NULL, 
	unsettled BOOLEAN NOT NULL, 
	CONSTRAINT windows_pk PRIMARY KEY (id), 
	CONSTRAINT windows_closed_is_sealed_ck CHECK (state <> 'CLOSED' OR sealed_at IS NOT NULL), 
	CONSTRAINT windows_span_ck CHECK (opens_at <= closes_at), 
	CONSTRAINT windows_plan_fk FOREIGN KEY("plan") REFERENCES plans (digest), 
	CONSTRAINT windows_profile_key_opens_at_uq UNIQUE (profile_key, opens_at), 
	CONSTRAINT windows_state_ck CHECK (state IN ('PENDING', 'OPENING', 'OPEN', 'CLOSING', 'CLOSED', 'ERROR')), 
	CONSTRAINT windows_origin_ck CHECK (origin IN ('SCHEDULED', 'CATCH_UP', 'MISSED', 'BACKFILL', 'EXTRA'))
);
INSERT INTO "windows" VALUES('payroll_20260302T130000Z','payroll','2026-03-02T08:00-0500','CLOSED','SCHEDULED','ad235c84fff4c8842f99953af883df80e9a743775e330d7c7f10acf776c5af0c','2026-03-02 13:00:00.000000','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',NULL,'2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',4,0);
INSERT INTO "windows" VALUES('payroll_20260303T130000Z','payroll','2026-03-03T08:00-0500','OPEN','SCHEDULED','ad235c84fff4c8842f99953af883df80e9a743775e330d7c7f10acf776c5af0c','2026-03-03 13:00:00.000000','2026-03-03 22:00:00.000000','2026-03-03 22:00:00.000000',NULL,NULL,NULL,2,0);
CREATE INDEX windows_by_deadline ON windows (deadline_at);
CREATE INDEX windows_by_opening ON windows (opens_at);
CREATE INDEX windows_by_state ON windows (state, origin);
CREATE INDEX windows_by_unsettled ON windows (unsettled);
CREATE INDEX firings_by_watch ON firings (watch_at);
CREATE INDEX operations_by_window ON operations (window_id);
CREATE INDEX dispatches_by_window ON dispatches (window_id);
CREATE UNIQUE INDEX dispatches_once ON dispatches (window_id, integration_key, spec_key, lane, first) WHERE stop > first;
CREATE INDEX deliveries_by_dispatch ON deliveries (dispatch_id);
CREATE INDEX inputs_by_content ON inputs (sha256);
CREATE INDEX inputs_by_result ON inputs (result_id);
CREATE INDEX inputs_by_window ON inputs (window_id);
COMMIT;
