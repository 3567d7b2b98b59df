BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	CONSTRAINT counters_pk PRIMARY KEY (name)
);
INSERT INTO "counters" VALUES('inputs',5);
INSERT INTO "counters" VALUES('nacha-file:011000015:1234567890:2026-03-02',1);
INSERT INTO "counters" VALUES('nacha-trace:01100001',8);
INSERT INTO "counters" VALUES('sequence bank payments 2026-03-02',1);
INSERT INTO "counters" VALUES('nacha-file:011000015:1234567890:2026-03-03',1);
INSERT INTO "counters" VALUES('sequence bank payments 2026-03-03',1);
INSERT INTO "counters" VALUES('nacha-file:011000015:1234567890:2026-03-04',1);
INSERT INTO "counters" VALUES('sequence bank payments 2026-03-04',1);
INSERT INTO "counters" VALUES('nacha-file:011000015:1234567890:2026-03-05',1);
INSERT INTO "counters" VALUES('sequence bank payments 2026-03-05',1);
CREATE TABLE cursors (
	id TEXT NOT NULL, 
	position JSON, 
	claim TEXT, 
	receipt JSON, caught_up_with INTEGER, 
	CONSTRAINT cursors_pk PRIMARY KEY (id)
);
INSERT INTO "cursors" VALUES('load lake load',9,NULL,NULL,NULL);
INSERT INTO "cursors" VALUES('data arrivals to visits','["e806583b785a8789", "f0f4222f7ae8cb03"]',NULL,NULL,NULL);
INSERT INTO "cursors" VALUES('load lake follow',10,NULL,NULL,NULL);
INSERT INTO "cursors" VALUES('data arrivals to homes','["e806583b785a8789", "f0f4222f7ae8cb03"]',NULL,NULL,NULL);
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
INSERT INTO "deliveries" VALUES('payroll_20260302T130000Z-1','payroll_20260302T130000Z',1,1,'bank','2026-03-02','ACH_20260302_1.ach',3,'{"amount": "30.00"}','{"key": "payroll_20260302T130000Z/567f5eb93c8a4b1297545f026fa6768a.out", "size": 950, "sha256": "d3b23dd4b0da02222f52e3a920749eb47b0285872778c45997afaf62e7fdead1"}','{"key": "payroll_20260302T130000Z/c3cea996e86d4497a774fdb254d34b66.manifest.parquet", "size": 867, "sha256": "f4cc78fc6007d69391906372a7e8e56f5f71b40507c3d280d1430007edb712d0"}','DELIVERED',NULL,0,0,'2026-03-02 22:00:00.000000',NULL,NULL);
INSERT INTO "deliveries" VALUES('payroll_20260303T130000Z-1','payroll_20260303T130000Z',1,2,'bank','2026-03-03','ACH_20260303_1.ach',2,'{"amount": "20.00"}','{"key": "payroll_20260303T130000Z/3b1555b3727440dc8581d4c972c8bcdb.out", "size": 950, "sha256": "684153a409e6e26a7a724b035dc4c176c673d98f5de374550d94adc66ca90601"}','{"key": "payroll_20260303T130000Z/c5d771e9884447e49cfba1e356750f13.manifest.parquet", "size": 852, "sha256": "8692f2ad60164b2ed40275eb8935885b6abb8bce031465432ba9456ffc3c0939"}','IN_DOUBT','672aacb5e63a4e898dbc351b95dda3a9',0,0,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('payroll_20260304T130000Z-1','payroll_20260304T130000Z',1,3,'bank','2026-03-04','ACH_20260304_1.ach',2,'{"amount": "150.00"}','{"key": "payroll_20260304T130000Z/e832b37bbfc8415f9de690bd8ba7a249.out", "size": 950, "sha256": "0f84a3b57316da7290dbcb6bb2ed56e78c7d65964392ec694c21077dfbd20501"}','{"key": "payroll_20260304T130000Z/763f04eeadbf42babeb99ef57781447d.manifest.parquet", "size": 852, "sha256": "92b0adf5e8c2fc4fe89ae8aab3d88dec53c8a61d8265c126b16c2639e7af6b69"}','PENDING',NULL,0,0,NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES('payroll_20260305T130000Z-1','payroll_20260305T130000Z',1,4,'bank','2026-03-05','ACH_20260305_1.ach',1,'{"amount": "10.00"}','{"key": "payroll_20260305T130000Z/8080f96a96aa4967a1224230b2cf2359.out", "size": 950, "sha256": "11e4a9225ae0e367599fa17bdd95b24e3589374fa58bca2f75654002b4fc36e5"}','{"key": "payroll_20260305T130000Z/0ca51a039f5649b1bb7ca173c4d88d92.manifest.parquet", "size": 831, "sha256": "6a7a9f85ede83eb44fc7fb6c81d4bb3e36b8c840687a9fcd9acceb081a700bd7"}','DELIVERED',NULL,0,0,'2026-03-05 22:00:00.000000',NULL,NULL);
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
INSERT INTO "dispatches" VALUES(1,'payroll_20260302T130000Z',6,'send-to-bank','bank','payments','',0,3,0,'{}',NULL,0,'{"amount": "0.00"}',NULL);
INSERT INTO "dispatches" VALUES(2,'payroll_20260303T130000Z',10,'send-to-bank','bank','payments','',0,2,0,'{}',NULL,0,'{"amount": "0.00"}',NULL);
INSERT INTO "dispatches" VALUES(3,'payroll_20260304T130000Z',14,'send-to-bank','bank','payments','',0,2,0,'{}',NULL,0,'{"amount": "0.00"}',NULL);
INSERT INTO "dispatches" VALUES(4,'payroll_20260305T130000Z',17,'send-to-bank','bank','payments','',0,1,0,'{}',NULL,0,'{"amount": "0.00"}',NULL);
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
INSERT INTO "firings" VALUES(1,'lake_20260302T110000Z','ON_CLOSING','','SUCCESS',1,'{}','2026-03-02 11:00:00.000000',NULL,1,'3b4e95aeb85a4462902592807b951226',NULL);
INSERT INTO "firings" VALUES(2,'payroll_20260302T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-02 17:00:00.000000',NULL,1,'675e0f60aba4435aac200cf5ce8af292',NULL);
INSERT INTO "firings" VALUES(3,'payroll_20260302T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-02 17:00:00.000000',NULL,1,'872c33a9267a41ee9563abe6ca74c8fa',NULL);
INSERT INTO "firings" VALUES(4,'payroll_20260302T130000Z','ON_THRESHOLD_REACHED','0:1','SUCCESS',1,'{"index": 0, "threshold": 3, "accepted": 3}','2026-03-02 17:00:00.000000',NULL,1,'26d42ec189cf4168a269ccd5d8ff6832',NULL);
INSERT INTO "firings" VALUES(5,'payroll_20260302T130000Z','ON_DUPLICATE_DETECTED','1','SUCCESS',1,'{"duplicates": 1, "sources": [{"file": "day-2.csv", "duplicates": 1, "conflicts": 0, "isRepeatedFile": false, "originals": [{"file": "day-2.csv", "windowId": "payroll_20260302T130000Z"}]}]}','2026-03-02 17:00:00.000000',NULL,1,'8be38da1ad0b4a86a3ccc88c930f0d2c',NULL);
INSERT INTO "firings" VALUES(6,'payroll_20260302T130000Z','ON_CLOSING','','SUCCESS',1,'{}','2026-03-02 22:00:00.000000',NULL,1,'49bccf538b6b4f5880f7aa6de5f601e1',NULL);
INSERT INTO "firings" VALUES(7,'lake_20260303T110000Z','ON_CLOSING','','SUCCESS',1,'{}','2026-03-03 11:00:00.000000',NULL,1,'01b95114ccf0431698dd3173d6839d7f',NULL);
INSERT INTO "firings" VALUES(8,'payroll_20260303T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-03 17:00:00.000000',NULL,1,'d962c61965394c4a8fcaf944a079f4b6',NULL);
INSERT INTO "firings" VALUES(9,'payroll_20260303T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-03 17:00:00.000000',NULL,1,'f0beb311d63f430381a329d304445269',NULL);
INSERT INTO "firings" VALUES(10,'payroll_20260303T130000Z','ON_CLOSING','','FAILED',1,'{"failure": "send-to-bank: ACH_20260303_1.ach (payroll_20260303T130000Z-1) may or may not have arrived. Ask the receiver, then run: window-pipeline resolve DELIVERY --delivered|--resend"}','2026-03-03 22:00:00.000000',NULL,1,'8c74409f894d4f0a9d22d16058fff564',NULL);
INSERT INTO "firings" VALUES(11,'payroll_20260303T130000Z','ON_ERROR','10:1:failed','SUCCESS',1,'{"error": "send-to-bank: ACH_20260303_1.ach (payroll_20260303T130000Z-1) may or may not have arrived. Ask the receiver, then run: window-pipeline resolve DELIVERY --delivered|--resend", "actionId": "send-to-bank", "failedCondition": "ON_CLOSING"}','2026-03-03 22:00:00.000000',NULL,1,'54ca27514dce45d78495ee733ba0fe6f',NULL);
INSERT INTO "firings" VALUES(12,'payroll_20260304T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-04 17:00:00.000000',NULL,1,'14909b3ec7334512adaf5991d48028a6',NULL);
INSERT INTO "firings" VALUES(13,'payroll_20260304T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-04 17:00:00.000000',NULL,1,'5549aa78809d4e10855fb0bedd33c772',NULL);
INSERT INTO "firings" VALUES(14,'payroll_20260304T130000Z','ON_CLOSING','','SKIPPED',1,'{"waiting": ["payroll_20260304T130000Z-1"]}','2026-03-04 22:00:00.000000',NULL,1,'29a8855b699d4281affbfc0d78862750',NULL);
INSERT INTO "firings" VALUES(15,'payroll_20260305T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-05 17:00:00.000000',NULL,1,'9e9018cc0ca74946994b79b49aea5194',NULL);
INSERT INTO "firings" VALUES(16,'payroll_20260305T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-05 17:00:00.000000',NULL,1,'2e29417f4b9346cf8589da7ddc1efebc',NULL);
INSERT INTO "firings" VALUES(17,'payroll_20260305T130000Z','ON_CLOSING','','FAILED',1,'{"failure": "tell-sent: 1 of 2 messages failed. For webhook 2: The answer of the webhook was 503 Service Unavailable. Check that the service is well."}','2026-03-05 22:00:00.000000',NULL,1,'5c2010264dcb49c3af39e03786dc6617',NULL);
INSERT INTO "firings" VALUES(18,'payroll_20260305T130000Z','ON_ERROR','17:1:failed','SUCCESS',1,'{"error": "tell-sent: 1 of 2 messages failed. For webhook 2: The answer of the webhook was 503 Service Unavailable. Check that the service is well.", "actionId": "tell-sent", "failedCondition": "ON_CLOSING"}','2026-03-05 22:00:00.000000',NULL,1,'8906d395aabf4223b7cd57c9d20cf516',NULL);
INSERT INTO "firings" VALUES(19,'payroll_20260306T130000Z','ON_OPEN','','SUCCESS',1,'{}','2026-03-06 17:00:00.000000',NULL,1,'36b4568538ae4d1b95733abbc0519817',NULL);
INSERT INTO "firings" VALUES(20,'payroll_20260306T130000Z','RECURRING_WHILE_OPEN','1','SUCCESS',1,'{"number": 1}','2026-03-06 17:00:00.000000',NULL,1,'74527c968ff24bec831e1cec0909805f',NULL);
CREATE TABLE holds (
	id TEXT NOT NULL, 
	window_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	dispatch_id INTEGER NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	why TEXT, 
	sent_before_at DATETIME, 
	CONSTRAINT holds_pk PRIMARY KEY (id), 
	CONSTRAINT holds_dispatch_id_fk FOREIGN KEY(dispatch_id) REFERENCES dispatches (id), 
	CONSTRAINT holds_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id), 
	CONSTRAINT holds_state_ck CHECK (state IN ('WAITING', 'APPROVED', 'DECLINED'))
);
INSERT INTO "holds" VALUES('payroll_20260304T130000Z-1','payroll_20260304T130000Z',1,3,'WAITING','the window''s total of amount is above 100',NULL);
CREATE TABLE identities (
	kind TEXT NOT NULL, 
	id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	CONSTRAINT identities_pk PRIMARY KEY (kind, id)
);
INSERT INTO "identities" VALUES('profile','lake','lake');
INSERT INTO "identities" VALUES('profile','payroll','payroll');
INSERT INTO "identities" VALUES('spec','payments','payments');
INSERT INTO "identities" VALUES('integration','inbox','inbox');
INSERT INTO "identities" VALUES('integration','bank','bank');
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
INSERT INTO "inputs" VALUES(1,'payroll_20260302T130000Z',3,'inbox','payments','517b89d813f64bc28c81db0a149bbfbf','day-2.csv',288,'33f86a88e9afad48274efc111b6ca5584fd2cf97fa5411865589de35b8012f49','TAKEN',NULL,'2026-03-02 17:00:00.000000',5,3,1,1,0,0,'{"amount": "40.00"}',NULL,'{}',NULL);
INSERT INTO "inputs" VALUES(2,'payroll_20260303T130000Z',11,'inbox','payments','d6984974908a47bfb54941d8a02e168e','day-3.csv',158,'19ca802162a934303c3dcd7f6532fea2abd6648fb367e1dce9f966315e90fbb9','TAKEN',NULL,'2026-03-03 17:00:00.000000',2,2,0,0,0,0,'{"amount": "20.00"}',NULL,'{}',NULL);
INSERT INTO "inputs" VALUES(3,'payroll_20260304T130000Z',16,'inbox','payments','b62cff4438f8494aa7077bdf63e6a2b3','day-4.csv',158,'d42cf1bd385fe11e0d647162f4f5599f9cbf680429638f2e0b278c75703fece0','TAKEN',NULL,'2026-03-04 17:00:00.000000',2,2,0,0,0,0,'{"amount": "150.00"}',NULL,'{}',NULL);
INSERT INTO "inputs" VALUES(4,'payroll_20260305T130000Z',20,'inbox','payments','5f178069d3624311a85a10aa91372545','day-5.csv',113,'cb2c2f403aa4ba54b0ebdbd736743df48432c051d6fb1ca32fd88766959feadc','TAKEN',NULL,'2026-03-05 17:00:00.000000',1,1,0,0,0,0,'{"amount": "10.00"}',NULL,'{}',NULL);
INSERT INTO "inputs" VALUES(5,'payroll_20260306T130000Z',25,'inbox','payments','c545ad176e8942cdb64086cc205cd667','day-6.csv',113,'56cf86ad1dd8ea23ede23d0ba9df9d72a70e008123e2d7ebea48c8875c7b5523','TAKEN',NULL,'2026-03-06 17:00:00.000000',1,1,0,0,0,0,'{"amount": "10.00"}',NULL,'{}',NULL);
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
INSERT INTO "operations" VALUES(1,'lake_20260302T110000Z','2026-03-02 11:00:00.000000','tester','run','a test','{}');
INSERT INTO "operations" VALUES(2,'lake_20260303T110000Z','2026-03-03 11:00:00.000000','tester','run','a test','{}');
CREATE TABLE plans (
	digest TEXT NOT NULL, 
	body TEXT NOT NULL, 
	CONSTRAINT plans_pk PRIMARY KEY (digest)
);
INSERT INTO "plans" VALUES('c7d8bf9b6e5acc748560f6e9f02c5588ff5dcb25f156af4ee8c3115cce8a1150','{"profile": {"id": "lake", "actions": [{"id": "load", "condition": "ON_CLOSING", "type": "COPY", "config": {"executionMode": {"type": "DATA_OBJECT_STATE_INCREMENTAL"}, "inputId": "arrivals", "outputId": "visits"}, "executionOrder": 0, "timeoutMs": 21600000}, {"id": "follow", "condition": "ON_CLOSING", "type": "HISTORIZE", "config": {"executionMode": {"type": "DATA_OBJECT_STATE_INCREMENTAL"}, "inputId": "arrivals", "outputId": "homes"}, "executionOrder": 0, "timeoutMs": 21600000}]}, "specs": {}, "files": {}}');
INSERT INTO "plans" VALUES('bcf99f41db93ba09a269b7c9a2ed43d4e260c6f31c00a3cbff403ead2b994e91','{"profile": {"id": "payroll", "name": "Daily payroll to the bank", "clientId": "acme", "tags": ["ach"], "window": {"frequency": {"startCronExpression": "0 0 8 * * MON-FRI", "endCronExpression": "0 0 17 * * MON-FRI", "recurringInterval": "PT4H"}, "timezone": "America/New_York", "deduplication": {"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P30D"}, "thresholds": [{"eventCountThreshold": 3}], "startDate": "2026-03-02", "calendar": "US_FED"}, "actions": [{"id": "collect", "condition": "RECURRING_WHILE_OPEN", "type": "FILE_TO_EVENTS", "config": {"specId": "payments", "integrationId": "inbox"}, "executionOrder": 1}, {"id": "final-sweep", "condition": "ON_CLOSING", "type": "FILE_TO_EVENTS", "config": {"specId": "payments", "integrationId": "inbox"}, "executionOrder": 1}, {"id": "send-to-bank", "condition": "ON_CLOSING", "type": "EVENTS_TO_FILE", "config": {"approval": {"above": "100"}, "specId": "payments", "integrationId": "bank"}, "executionOrder": 2, "retry": {"maxAttempts": 1}}, {"id": "tell-sent", "condition": "ON_CLOSING", "type": "NOTIFY", "config": {"channel": "WEBHOOK", "template": "{{windowId}} is sent", "recipients": ["${OPS_HOOK}", "${TREASURY_HOOK}"]}, "executionOrder": 3, "retry": {"maxAttempts": 1}}, {"id": "tell-many", "condition": "ON_THRESHOLD_REACHED", "type": "NOTIFY", "config": {"channel": "WEBHOOK", "template": "{{eventCount}} events", "recipients": ["${OPS_HOOK}"]}, "executionOrder": 1, "retry": {"maxAttempts": 1}}, {"id": "tell-twice", "condition": "ON_DUPLICATE_DETECTED", "type": "NOTIFY", "config": {"channel": "WEBHOOK", "template": "{{windowId}} has duplicates", "recipients": ["${OPS_HOOK}"]}, "executionOrder": 1, "retry": {"maxAttempts": 1}}, {"id": "tell-error", "condition": "ON_ERROR", "type": "NOTIFY", "config": {"channel": "WEBHOOK", "template": "{{windowId}} failed", "recipients": ["${OPS_HOOK}"]}, "executionOrder": 1, "retry": {"maxAttempts": 1}}]}, "specs": {"payments": {"id": "payments", "name": "Payroll payments", "format": "CSV", "hasHeader": true, "fields": [{"name": "paymentId", "type": "STRING", "columnName": "payment_id"}, {"name": "name", "type": "STRING"}, {"name": "routingNumber", "type": "ROUTING_NUMBER", "columnName": "routing_number"}, {"name": "accountNumber", "type": "ACCOUNT_NUMBER", "columnName": "account_number", "sensitive": true}, {"name": "amount", "type": "AMOUNT", "scale": 2}, {"name": "effectiveDate", "type": "DATE", "columnName": "effective_date"}], "correctionRules": [{"ruleId": "trim-name", "field": "name", "correctionType": "TRIM", "applyOrder": 1}, {"ruleId": "upper-name", "field": "name", "correctionType": "UPPERCASE", "applyOrder": 2}], "validationRules": [{"ruleId": "positive-amount", "field": "amount", "ruleType": "MIN_VALUE", "value": "0.01", "message": "The amount must be positive"}], "outbound": {"format": "NACHA", "fieldMappings": [{"sourceField": "paymentId", "targetField": "individualId"}, {"sourceField": "name", "targetField": "individualName"}, {"sourceField": "routingNumber", "targetField": "routingNumber"}, {"sourceField": "accountNumber", "targetField": "accountNumber"}, {"sourceField": "amount", "targetField": "amount"}, {"sourceField": "effectiveDate", "targetField": "effectiveDate"}, {"targetField": "transactionCode", "defaultValue": "22"}], "fileNamingPattern": "ACH_{year}{month}{day}_{sequence}.ach", "nacha": {"immediateDestination": "011000015", "immediateDestinationName": "EXAMPLE BANK", "immediateOrigin": "1234567890", "immediateOriginName": "ACME CORP", "originatingDfi": "01100001", "companyName": "ACME CORP", "companyId": "1234567890", "secCode": "PPD", "entryDescription": "PAYROLL"}}}}, "files": {}}');
CREATE TABLE profiles (
	"key" TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	horizon DATETIME NOT NULL, 
	CONSTRAINT profiles_pk PRIMARY KEY ("key")
);
INSERT INTO "profiles" VALUES('payroll','2026-03-02 12:59:59.000000','2026-03-05 13:00:00.000000');
CREATE TABLE pruned_windows (
	id TEXT NOT NULL, 
	pruned_at DATETIME NOT NULL, 
	who TEXT NOT NULL, 
	reason TEXT, 
	counts JSON NOT NULL, 
	files JSON, 
	CONSTRAINT pruned_windows_pk PRIMARY KEY (id), 
	CONSTRAINT pruned_windows_id_fk FOREIGN KEY(id) REFERENCES windows (id)
);
CREATE TABLE restores (
	id INTEGER NOT NULL, 
	copied_at DATETIME NOT NULL, 
	restored_at DATETIME NOT NULL, 
	who TEXT NOT NULL, 
	reason TEXT, 
	skipped_files INTEGER NOT NULL, 
	last_close DATETIME NOT NULL, 
	CONSTRAINT restores_pk PRIMARY KEY (id)
);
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
INSERT INTO "results" VALUES(1,1,1,'load','COPY','SUCCESS','2026-03-02 11:00:00.000000','2026-03-02 11:00:00.000000',2,0,NULL,'{"load": {"id": "b59fb542277e4ba49358281421d56850", "result_id": 1, "attempt": 1, "main_input": "arrivals", "partition_values": [], "also_read": [], "bounds": null, "files": null, "states": {"arrivals": [null, ["e806583b785a8789"]]}, "parameters": {}, "outputs": {"visits": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 2}, "files": null, "parameters": {}, "location": "/srv/project/data/visits", "columns": {"id": "int", "city": "string"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "is_finished": true}, "outputs": {"visits": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 2}, "location": "/srv/project/data/visits", "columns": {"id": "int", "city": "string"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "partitionValues": [], "handedOn": []}');
INSERT INTO "results" VALUES(2,1,1,'follow','HISTORIZE','SUCCESS','2026-03-02 11:00:00.000000','2026-03-02 11:00:00.000000',2,0,NULL,'{"load": {"id": "4229627acd6c4c35bc00c24004287caa", "result_id": 2, "attempt": 1, "main_input": "arrivals", "partition_values": [], "also_read": [], "bounds": null, "files": null, "states": {"arrivals": [null, ["e806583b785a8789"]]}, "parameters": {}, "outputs": {"homes": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 2, "rows_updated": 0, "rows_deleted": 0}, "files": null, "parameters": {}, "location": "/srv/project/data/homes", "columns": {"id": "int", "city": "string", "dl_ts_captured": "timestamp", "dl_ts_delimited": "timestamp"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "is_finished": true}, "outputs": {"homes": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 2, "rows_updated": 0, "rows_deleted": 0}, "location": "/srv/project/data/homes", "columns": {"id": "int", "city": "string", "dl_ts_captured": "timestamp", "dl_ts_delimited": "timestamp"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "partitionValues": [], "handedOn": []}');
INSERT INTO "results" VALUES(3,3,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-02 17:00:00.000000','2026-03-02 17:00:00.000000',5,0,NULL,'{"files": 1}');
INSERT INTO "results" VALUES(4,4,1,'tell-many','NOTIFY','SUCCESS','2026-03-02 17:00:00.000000','2026-03-02 17:00:00.000000',0,0,NULL,'{"doneParts": ["35de4b143fde6224"], "messages": 1}');
INSERT INTO "results" VALUES(5,5,1,'tell-twice','NOTIFY','SUCCESS','2026-03-02 17:00:00.000000','2026-03-02 17:00:00.000000',0,0,NULL,'{"doneParts": ["35de4b143fde6224"], "messages": 1}');
INSERT INTO "results" VALUES(6,6,1,'final-sweep','FILE_TO_EVENTS','SUCCESS','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',0,0,NULL,'{"files": 0}');
INSERT INTO "results" VALUES(7,6,1,'send-to-bank','EVENTS_TO_FILE','SUCCESS','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',3,0,NULL,'{"delivered": ["ACH_20260302_1.ach"]}');
INSERT INTO "results" VALUES(8,6,1,'tell-sent','NOTIFY','SUCCESS','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',0,0,NULL,'{"doneParts": ["35de4b143fde6224", "5583f82e857b9bf5"], "messages": 2}');
INSERT INTO "results" VALUES(9,7,1,'load','COPY','SUCCESS','2026-03-03 11:00:00.000000','2026-03-03 11:00:00.000000',2,0,NULL,'{"load": {"id": "2ca5b254ca1541f3a875c736ce662d51", "result_id": 9, "attempt": 1, "main_input": "arrivals", "partition_values": [], "also_read": [], "bounds": null, "files": null, "states": {"arrivals": [["e806583b785a8789"], ["e806583b785a8789", "f0f4222f7ae8cb03"]]}, "parameters": {}, "outputs": {"visits": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 2}, "files": null, "parameters": {}, "location": "/srv/project/data/visits", "columns": {"id": "int", "city": "string"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "is_finished": true}, "outputs": {"visits": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 2}, "location": "/srv/project/data/visits", "columns": {"id": "int", "city": "string"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "partitionValues": [], "handedOn": []}');
INSERT INTO "results" VALUES(10,7,1,'follow','HISTORIZE','SUCCESS','2026-03-03 11:00:00.000000','2026-03-03 11:00:00.000000',2,0,NULL,'{"load": {"id": "d4797d2cf5c14ce6b3976db580ba2271", "result_id": 10, "attempt": 1, "main_input": "arrivals", "partition_values": [], "also_read": [], "bounds": null, "files": null, "states": {"arrivals": [["e806583b785a8789"], ["e806583b785a8789", "f0f4222f7ae8cb03"]]}, "parameters": {}, "outputs": {"homes": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 1, "rows_updated": 1, "rows_deleted": 0}, "files": null, "parameters": {}, "location": "/srv/project/data/homes", "columns": {"id": "int", "city": "string", "dl_ts_captured": "timestamp", "dl_ts_delimited": "timestamp"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "is_finished": true}, "outputs": {"homes": {"metrics": {"count": 2, "count#mainInput": 2, "records_written": 2, "rows_inserted": 1, "rows_updated": 1, "rows_deleted": 0}, "location": "/srv/project/data/homes", "columns": {"id": "int", "city": "string", "dl_ts_captured": "timestamp", "dl_ts_delimited": "timestamp"}, "lineage": {"id": [["arrivals", "id"]], "city": [["arrivals", "city"]]}}}, "partitionValues": [], "handedOn": []}');
INSERT INTO "results" VALUES(11,9,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-03 17:00:00.000000','2026-03-03 17:00:00.000000',2,0,NULL,'{"files": 1}');
INSERT INTO "results" VALUES(12,10,1,'final-sweep','FILE_TO_EVENTS','SUCCESS','2026-03-03 22:00:00.000000','2026-03-03 22:00:00.000000',0,0,NULL,'{"files": 0}');
INSERT INTO "results" VALUES(13,10,1,'send-to-bank','EVENTS_TO_FILE','FAILED','2026-03-03 22:00:00.000000','2026-03-03 22:00:00.000000',0,0,'ACH_20260303_1.ach (payroll_20260303T130000Z-1) may or may not have arrived. Ask the receiver, then run: window-pipeline resolve DELIVERY --delivered|--resend','{}');
INSERT INTO "results" VALUES(14,10,1,'tell-sent','NOTIFY','SKIPPED','2026-03-03 22:00:00.000000','2026-03-03 22:00:00.000000',0,0,NULL,'{"skipped": "an earlier step failed"}');
INSERT INTO "results" VALUES(15,11,1,'tell-error','NOTIFY','SUCCESS','2026-03-03 22:00:00.000000','2026-03-03 22:00:00.000000',0,0,NULL,'{"doneParts": ["35de4b143fde6224"], "messages": 1}');
INSERT INTO "results" VALUES(16,13,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-04 17:00:00.000000','2026-03-04 17:00:00.000000',2,0,NULL,'{"files": 1}');
INSERT INTO "results" VALUES(17,14,1,'final-sweep','FILE_TO_EVENTS','SUCCESS','2026-03-04 22:00:00.000000','2026-03-04 22:00:00.000000',0,0,NULL,'{"files": 0}');
INSERT INTO "results" VALUES(18,14,1,'send-to-bank','EVENTS_TO_FILE','SKIPPED','2026-03-04 22:00:00.000000','2026-03-04 22:00:00.000000',0,0,NULL,'{"skipped": "it waits for approval of payroll_20260304T130000Z-1"}');
INSERT INTO "results" VALUES(19,14,1,'tell-sent','NOTIFY','SKIPPED','2026-03-04 22:00:00.000000','2026-03-04 22:00:00.000000',0,0,NULL,'{"skipped": "it waits for approval of payroll_20260304T130000Z-1"}');
INSERT INTO "results" VALUES(20,16,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-05 17:00:00.000000','2026-03-05 17:00:00.000000',1,0,NULL,'{"files": 1}');
INSERT INTO "results" VALUES(21,17,1,'final-sweep','FILE_TO_EVENTS','SUCCESS','2026-03-05 22:00:00.000000','2026-03-05 22:00:00.000000',0,0,NULL,'{"files": 0}');
INSERT INTO "results" VALUES(22,17,1,'send-to-bank','EVENTS_TO_FILE','SUCCESS','2026-03-05 22:00:00.000000','2026-03-05 22:00:00.000000',1,0,NULL,'{"delivered": ["ACH_20260305_1.ach"]}');
INSERT INTO "results" VALUES(23,17,1,'tell-sent','NOTIFY','FAILED','2026-03-05 22:00:00.000000','2026-03-05 22:00:00.000000',0,0,'1 of 2 messages failed. For webhook 2: The answer of the webhook was 503 Service Unavailable. Check that the service is well.','{"doneParts": ["35de4b143fde6224"]}');
INSERT INTO "results" VALUES(24,18,1,'tell-error','NOTIFY','SUCCESS','2026-03-05 22:00:00.000000','2026-03-05 22:00:00.000000',0,0,NULL,'{"doneParts": ["35de4b143fde6224"], "messages": 1}');
INSERT INTO "results" VALUES(25,20,1,'collect','FILE_TO_EVENTS','SUCCESS','2026-03-06 17:00:00.000000','2026-03-06 17:00:00.000000',1,0,NULL,'{"files": 1}');
CREATE TABLE returns (
	id INTEGER NOT NULL, 
	input_id BIGINT NOT NULL, 
	line BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	code TEXT, 
	reference TEXT, 
	amount TEXT, 
	state TEXT NOT NULL, 
	why TEXT, 
	delivery_id TEXT, 
	first_line BIGINT, 
	last_line BIGINT, 
	payments BIGINT NOT NULL, 
	payment JSON NOT NULL, 
	CONSTRAINT returns_pk PRIMARY KEY (id), 
	CONSTRAINT returns_input_id_fk FOREIGN KEY(input_id) REFERENCES inputs (id)
);
CREATE TABLE runs (
	run_id TEXT NOT NULL, 
	firing_id INTEGER NOT NULL, 
	CONSTRAINT runs_pk PRIMARY KEY (run_id), 
	CONSTRAINT runs_firing_id_fk FOREIGN KEY(firing_id) REFERENCES firings (id)
);
INSERT INTO "runs" VALUES('3b4e95aeb85a4462902592807b951226/lake',1);
INSERT INTO "runs" VALUES('675e0f60aba4435aac200cf5ce8af292',2);
INSERT INTO "runs" VALUES('872c33a9267a41ee9563abe6ca74c8fa',3);
INSERT INTO "runs" VALUES('26d42ec189cf4168a269ccd5d8ff6832',4);
INSERT INTO "runs" VALUES('8be38da1ad0b4a86a3ccc88c930f0d2c',5);
INSERT INTO "runs" VALUES('49bccf538b6b4f5880f7aa6de5f601e1',6);
INSERT INTO "runs" VALUES('01b95114ccf0431698dd3173d6839d7f/lake',7);
INSERT INTO "runs" VALUES('d962c61965394c4a8fcaf944a079f4b6',8);
INSERT INTO "runs" VALUES('f0beb311d63f430381a329d304445269',9);
INSERT INTO "runs" VALUES('8c74409f894d4f0a9d22d16058fff564',10);
INSERT INTO "runs" VALUES('54ca27514dce45d78495ee733ba0fe6f',11);
INSERT INTO "runs" VALUES('14909b3ec7334512adaf5991d48028a6',12);
INSERT INTO "runs" VALUES('5549aa78809d4e10855fb0bedd33c772',13);
INSERT INTO "runs" VALUES('29a8855b699d4281affbfc0d78862750',14);
INSERT INTO "runs" VALUES('9e9018cc0ca74946994b79b49aea5194',15);
INSERT INTO "runs" VALUES('2e29417f4b9346cf8589da7ddc1efebc',16);
INSERT INTO "runs" VALUES('5c2010264dcb49c3af39e03786dc6617',17);
INSERT INTO "runs" VALUES('8906d395aabf4223b7cd57c9d20cf516',18);
INSERT INTO "runs" VALUES('36b4568538ae4d1b95733abbc0519817',19);
INSERT INTO "runs" VALUES('74527c968ff24bec831e1cec0909805f',20);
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
INSERT INTO "segments" VALUES(1,'payroll_20260302T130000Z','EVENTS',0,3,'{"amount": "30.00"}','{"key": "payroll_20260302T130000Z/f826cd76ebae447781e9328f25c83e13.events.parquet", "size": 2210, "sha256": "6f77841bc3bc9c0d6dd1c2a4db06719352479a6590f6075a756b812ea77c863e"}');
INSERT INTO "segments" VALUES(2,'payroll_20260302T130000Z','REJECTS',NULL,1,'{"amount": "0.00"}','{"key": "payroll_20260302T130000Z/32e1d3f52bfa44b8943e1242f3403c84.rejects.parquet", "size": 2693, "sha256": "b007bd2e72aff63b8621d6b8d75880ee70dbfa452e443c5ecf57c6dac158e33b"}');
INSERT INTO "segments" VALUES(3,'payroll_20260302T130000Z','DUPLICATES',NULL,1,'{"amount": "10.00"}','{"key": "payroll_20260302T130000Z/e4200c5b89da4623a9e23c8168d4bc47.duplicates.parquet", "size": 2671, "sha256": "afc1e96fb9b13385b0caa2cb364e0c51f544c4a5f1e28065221c6f17c6a4d475"}');
INSERT INTO "segments" VALUES(4,'payroll_20260303T130000Z','EVENTS',0,2,'{"amount": "20.00"}','{"key": "payroll_20260303T130000Z/6c33911e31bc482abb99a66c209f9b7e.events.parquet", "size": 2185, "sha256": "5aa6a3224cfdd6967cb232fe0544547703a61f9ac7e89dcc6938ed3ea4867833"}');
INSERT INTO "segments" VALUES(5,'payroll_20260304T130000Z','EVENTS',0,2,'{"amount": "150.00"}','{"key": "payroll_20260304T130000Z/e5b5b09ac1754e04bbe5d52dbfda81d7.events.parquet", "size": 2186, "sha256": "6849b52af38e39e98c32711b21b9e9c685e9fabc61a1c948ae273531de7244d3"}');
INSERT INTO "segments" VALUES(6,'payroll_20260305T130000Z','EVENTS',0,1,'{"amount": "10.00"}','{"key": "payroll_20260305T130000Z/a645e96d0200468fa5288408467999b6.events.parquet", "size": 2115, "sha256": "0387a807df850651a2d3e3aa25a3cdfe21945b9fd67045eac13b23014da62380"}');
INSERT INTO "segments" VALUES(7,'payroll_20260306T130000Z','EVENTS',0,1,'{"amount": "10.00"}','{"key": "payroll_20260306T130000Z/6eeea9fcb5ae4bfea7b399826455cbe9.events.parquet", "size": 2115, "sha256": "eeefa484211b51d291e6d01e78266e379adc2374dc47d863c8de5c07bfd591df"}');
CREATE TABLE strays (
	id INTEGER NOT NULL, 
	profile_key TEXT NOT NULL, 
	location TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	last_input BIGINT NOT NULL, 
	CONSTRAINT strays_pk PRIMARY KEY (id)
);
CREATE TABLE window_doubts (
	window_id TEXT NOT NULL, 
	is_in_doubt BOOLEAN NOT NULL, 
	CONSTRAINT window_doubts_pk PRIMARY KEY (window_id), 
	CONSTRAINT window_doubts_window_id_fk FOREIGN KEY(window_id) REFERENCES windows (id)
);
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
INSERT INTO "windows" VALUES('lake_20260302T110000Z','lake','2026-03-02T11:00+0000','CLOSED','EXTRA','c7d8bf9b6e5acc748560f6e9f02c5588ff5dcb25f156af4ee8c3115cce8a1150','2026-03-02 11:00:00.000000','2026-03-02 11:00:00.000000','2026-03-02 11:00:00.000000',NULL,'2026-03-02 11:00:00.000000','2026-03-02 11:00:00.000000',0,0);
INSERT INTO "windows" VALUES('payroll_20260302T130000Z','payroll','2026-03-02T08:00-0500','CLOSED','SCHEDULED','bcf99f41db93ba09a269b7c9a2ed43d4e260c6f31c00a3cbff403ead2b994e91','2026-03-02 13:00:00.000000','2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',NULL,'2026-03-02 22:00:00.000000','2026-03-02 22:00:00.000000',3,0);
INSERT INTO "windows" VALUES('lake_20260303T110000Z','lake','2026-03-03T11:00+0000','CLOSED','EXTRA','c7d8bf9b6e5acc748560f6e9f02c5588ff5dcb25f156af4ee8c3115cce8a1150','2026-03-03 11:00:00.000000','2026-03-03 11:00:00.000000','2026-03-03 11:00:00.000000',NULL,'2026-03-03 11:00:00.000000','2026-03-03 11:00:00.000000',0,0);
INSERT INTO "windows" VALUES('payroll_20260303T130000Z','payroll','2026-03-03T08:00-0500','ERROR','SCHEDULED','bcf99f41db93ba09a269b7c9a2ed43d4e260c6f31c00a3cbff403ead2b994e91','2026-03-03 13:00:00.000000','2026-03-03 22:00:00.000000','2026-03-03 22:00:00.000000',NULL,'2026-03-03 22:00:00.000000',NULL,2,0);
INSERT INTO "windows" VALUES('payroll_20260304T130000Z','payroll','2026-03-04T08:00-0500','CLOSING','SCHEDULED','bcf99f41db93ba09a269b7c9a2ed43d4e260c6f31c00a3cbff403ead2b994e91','2026-03-04 13:00:00.000000','2026-03-04 22:00:00.000000','2026-03-04 22:00:00.000000',NULL,'2026-03-04 22:00:00.000000',NULL,2,0);
INSERT INTO "windows" VALUES('payroll_20260305T130000Z','payroll','2026-03-05T08:00-0500','ERROR','SCHEDULED','bcf99f41db93ba09a269b7c9a2ed43d4e260c6f31c00a3cbff403ead2b994e91','2026-03-05 13:00:00.000000','2026-03-05 22:00:00.000000','2026-03-05 22:00:00.000000',NULL,'2026-03-05 22:00:00.000000',NULL,1,0);
INSERT INTO "windows" VALUES('payroll_20260306T130000Z','payroll','2026-03-06T08:00-0500','OPEN','SCHEDULED','bcf99f41db93ba09a269b7c9a2ed43d4e260c6f31c00a3cbff403ead2b994e91','2026-03-06 13:00:00.000000','2026-03-06 22:00:00.000000','2026-03-06 22:00:00.000000',NULL,NULL,NULL,1,0);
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
CREATE INDEX holds_by_window ON holds (window_id);
CREATE INDEX returns_by_input ON returns (input_id);
CREATE INDEX returns_by_delivery ON returns (delivery_id);
COMMIT;
