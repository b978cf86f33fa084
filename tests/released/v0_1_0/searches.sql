BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'Bowl-8f6c35cebee9');
INSERT INTO "studies" VALUES(2,'Bowl-3f8815194ead');
INSERT INTO "studies" VALUES(3,'Bowl-c55fe314fc06');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MAXIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MAXIMIZE',3,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'reshuffle_setup','{"format": 1, "rows": 60, "y": "2b9c44e8b15fe5e8", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "d555a213fa739bbc", "sample_weight": null, "scoring": "score", "estimator": ["Bowl"], "estimator settings": {}, "early_stopping": "inner"}');
INSERT INTO "study_user_attributes" VALUES(2,2,'reshuffle_setup','{"format": 1, "rows": 60, "y": "2b9c44e8b15fe5e8", "groups": null, "scheme": "kfold(n_splits=3), reshuffled", "X": "d555a213fa739bbc", "sample_weight": null, "scoring": "r2", "estimator": ["Bowl"], "estimator settings": {}, "early_stopping": "inner"}');
INSERT INTO "study_user_attributes" VALUES(3,3,'reshuffle_setup','{"format": 1, "rows": 60, "y": "2b9c44e8b15fe5e8", "groups": null, "scheme": "ShuffleSplit(n_splits=2, random_state=None, test_size=None, train_size=None), reshuffled", "X": "d555a213fa739bbc", "sample_weight": null, "scoring": "score", "estimator": ["Bowl"], "estimator settings": {}, "early_stopping": "inner"}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_intermediate_values" VALUES(1,1,0,-1.60706306856585913467e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,2,0,-3.15538400178886513369e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,3,0,-3.84200792723779285808e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,4,0,-6.95545154322725900364e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,5,0,-18.8621484790676,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,5,1,-1.71048901587431458892e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,5,2,-2.08723293765248776301e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(8,6,0,-6.87982784640027915639e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(9,6,1,-7.86386054523572681791e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(10,6,2,-88.5892052685313,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(11,7,0,-3.06865898590160579573e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(12,7,1,-4.27892940746495575865e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(13,7,2,-4.4006951477081850399e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(14,8,0,-4.06487741260705277585e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(15,8,1,-4.63385183296224880669e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(16,8,2,-4.56532622468836919455e+01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(17,9,0,-3.08333333333333341197e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(18,9,1,-2.58333333333333331482e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(19,10,0,-2.80916781035828178048e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(20,10,1,-2.93416781035828133639e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(21,11,0,-5.16666666666666593576e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(22,11,1,-5.49999999999999933386e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(23,12,0,-4.95588387680193420692e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(24,12,1,-5.13088387680193491746e-01,'FINITE');
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'x',3.43634436159894640638e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(2,2,'x',8.43634436159894640638e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(3,3,'x',9.36344361598946406388e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(4,4,'x',5.93634436159894640638e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(5,5,'x~beta(2, 3)',3.4331240047997557685e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.999, "log": false}}');
INSERT INTO "trial_params" VALUES(6,6,'x~beta(2, 3)',8.42312400479975575962e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.999, "log": false}}');
INSERT INTO "trial_params" VALUES(7,7,'x~beta(2, 3)',9.3812400479975591172e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.999, "log": false}}');
INSERT INTO "trial_params" VALUES(8,8,'x~beta(2, 3)',5.92812400479975631917e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.999, "log": false}}');
INSERT INTO "trial_params" VALUES(9,9,'space_index',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}');
INSERT INTO "trial_params" VALUES(10,9,'x[0]',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.1, 0.2, 0.25]}}');
INSERT INTO "trial_params" VALUES(11,10,'space_index',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}');
INSERT INTO "trial_params" VALUES(12,10,'x[1]',0.851588718493373,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(13,11,'space_index',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}');
INSERT INTO "trial_params" VALUES(14,11,'x[0]',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.1, 0.2, 0.25]}}');
INSERT INTO "trial_params" VALUES(15,12,'space_index',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}');
INSERT INTO "trial_params" VALUES(16,12,'x[1]',9.94445861350515936116e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'worker','"vm:5331:f7eabaf3"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(3,1,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(4,1,'split_hash','"5d633d91c77bdbfe"');
INSERT INTO "trial_user_attributes" VALUES(5,1,'n_train','48');
INSERT INTO "trial_user_attributes" VALUES(6,1,'n_validation','12');
INSERT INTO "trial_user_attributes" VALUES(7,1,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(8,1,'fold_scores','[-0.01607063068565859]');
INSERT INTO "trial_user_attributes" VALUES(9,1,'fit_time','0.000246');
INSERT INTO "trial_user_attributes" VALUES(10,1,'score_time','8.5e-05');
INSERT INTO "trial_user_attributes" VALUES(11,1,'score_std_error','0.020833333333333332');
INSERT INTO "trial_user_attributes" VALUES(12,2,'worker','"vm:5331:f7eabaf3"');
INSERT INTO "trial_user_attributes" VALUES(13,2,'split_seed','1839233025');
INSERT INTO "trial_user_attributes" VALUES(14,2,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(15,2,'split_hash','"af6cb49da0ea2615"');
INSERT INTO "trial_user_attributes" VALUES(16,2,'n_train','48');
INSERT INTO "trial_user_attributes" VALUES(17,2,'n_validation','12');
INSERT INTO "trial_user_attributes" VALUES(18,2,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(19,2,'fold_scores','[-0.3155384001788865]');
INSERT INTO "trial_user_attributes" VALUES(20,2,'fit_time','0.000242');
INSERT INTO "trial_user_attributes" VALUES(21,2,'score_time','8.6e-05');
INSERT INTO "trial_user_attributes" VALUES(22,2,'score_std_error','0.024999999999999994');
INSERT INTO "trial_user_attributes" VALUES(23,3,'worker','"vm:5331:f7eabaf3"');
INSERT INTO "trial_user_attributes" VALUES(24,3,'split_seed','1839233026');
INSERT INTO "trial_user_attributes" VALUES(25,3,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(26,3,'split_hash','"eedddaf075c94a45"');
INSERT INTO "trial_user_attributes" VALUES(27,3,'n_train','48');
INSERT INTO "trial_user_attributes" VALUES(28,3,'n_validation','12');
INSERT INTO "trial_user_attributes" VALUES(29,3,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(30,3,'fold_scores','[-0.03842007927237793]');
INSERT INTO "trial_user_attributes" VALUES(31,3,'fit_time','0.000314');
INSERT INTO "trial_user_attributes" VALUES(32,3,'score_time','0.000118');
INSERT INTO "trial_user_attributes" VALUES(33,3,'score_std_error','0.0025000000000000022');
INSERT INTO "trial_user_attributes" VALUES(34,4,'worker','"vm:5331:f7eabaf3"');
INSERT INTO "trial_user_attributes" VALUES(35,4,'split_seed','1839233027');
INSERT INTO "trial_user_attributes" VALUES(36,4,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(37,4,'split_hash','"f7b4663f635f9a5a"');
INSERT INTO "trial_user_attributes" VALUES(38,4,'n_train','48');
INSERT INTO "trial_user_attributes" VALUES(39,4,'n_validation','12');
INSERT INTO "trial_user_attributes" VALUES(40,4,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(41,4,'fold_scores','[-0.06955451543227259]');
INSERT INTO "trial_user_attributes" VALUES(42,4,'fit_time','0.000349');
INSERT INTO "trial_user_attributes" VALUES(43,4,'score_time','0.000122');
INSERT INTO "trial_user_attributes" VALUES(44,4,'score_std_error','0.023333333333333334');
INSERT INTO "trial_user_attributes" VALUES(45,5,'worker','"vm:5331:959fcf3b"');
INSERT INTO "trial_user_attributes" VALUES(46,5,'split_seed','1505830723');
INSERT INTO "trial_user_attributes" VALUES(47,5,'split_scheme','"kfold(n_splits=3), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(48,5,'split_hash','"3679d41c623de59e"');
INSERT INTO "trial_user_attributes" VALUES(49,5,'n_train','40');
INSERT INTO "trial_user_attributes" VALUES(50,5,'n_validation','20');
INSERT INTO "trial_user_attributes" VALUES(51,5,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(52,5,'fold_scores','[-18.8621484790676, -15.347631838418692, -28.40720781208834]');
INSERT INTO "trial_user_attributes" VALUES(53,5,'fit_time','0.000574');
INSERT INTO "trial_user_attributes" VALUES(54,5,'score_time','0.002235');
INSERT INTO "trial_user_attributes" VALUES(55,5,'fold_min','-28.40720781208834');
INSERT INTO "trial_user_attributes" VALUES(56,5,'fold_max','-15.347631838418692');
INSERT INTO "trial_user_attributes" VALUES(57,5,'score_std_error','3.9016556991183884');
INSERT INTO "trial_user_attributes" VALUES(58,6,'worker','"vm:5331:959fcf3b"');
INSERT INTO "trial_user_attributes" VALUES(59,6,'split_seed','604304903');
INSERT INTO "trial_user_attributes" VALUES(60,6,'split_scheme','"kfold(n_splits=3), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(61,6,'split_hash','"40c32d24e092a152"');
INSERT INTO "trial_user_attributes" VALUES(62,6,'n_train','40');
INSERT INTO "trial_user_attributes" VALUES(63,6,'n_validation','20');
INSERT INTO "trial_user_attributes" VALUES(64,6,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(65,6,'fold_scores','[-68.79827846400279, -88.47893244071174, -108.49040490087937]');
INSERT INTO "trial_user_attributes" VALUES(66,6,'fit_time','0.000527');
INSERT INTO "trial_user_attributes" VALUES(67,6,'score_time','0.002359');
INSERT INTO "trial_user_attributes" VALUES(68,6,'fold_min','-108.49040490087937');
INSERT INTO "trial_user_attributes" VALUES(69,6,'fold_max','-68.79827846400279');
INSERT INTO "trial_user_attributes" VALUES(70,6,'score_std_error','11.458262598705293');
INSERT INTO "trial_user_attributes" VALUES(71,7,'worker','"vm:5331:959fcf3b"');
INSERT INTO "trial_user_attributes" VALUES(72,7,'split_seed','1903325341');
INSERT INTO "trial_user_attributes" VALUES(73,7,'split_scheme','"kfold(n_splits=3), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(74,7,'split_hash','"df24c74474d47073"');
INSERT INTO "trial_user_attributes" VALUES(75,7,'n_train','40');
INSERT INTO "trial_user_attributes" VALUES(76,7,'n_validation','20');
INSERT INTO "trial_user_attributes" VALUES(77,7,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(78,7,'fold_scores','[-3.068658985901606, -5.489199829028305, -4.644226628194645]');
INSERT INTO "trial_user_attributes" VALUES(79,7,'fit_time','0.000498');
INSERT INTO "trial_user_attributes" VALUES(80,7,'score_time','0.001959');
INSERT INTO "trial_user_attributes" VALUES(81,7,'fold_min','-5.489199829028305');
INSERT INTO "trial_user_attributes" VALUES(82,7,'fold_max','-3.068658985901606');
INSERT INTO "trial_user_attributes" VALUES(83,7,'score_std_error','0.7092801937650295');
INSERT INTO "trial_user_attributes" VALUES(84,8,'worker','"vm:5331:959fcf3b"');
INSERT INTO "trial_user_attributes" VALUES(85,8,'split_seed','768844439');
INSERT INTO "trial_user_attributes" VALUES(86,8,'split_scheme','"kfold(n_splits=3), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(87,8,'split_hash','"62879dfa2950b8c9"');
INSERT INTO "trial_user_attributes" VALUES(88,8,'n_train','40');
INSERT INTO "trial_user_attributes" VALUES(89,8,'n_validation','20');
INSERT INTO "trial_user_attributes" VALUES(90,8,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(91,8,'fold_scores','[-40.64877412607053, -52.028262533174455, -44.28275008140611]');
INSERT INTO "trial_user_attributes" VALUES(92,8,'fit_time','0.000622');
INSERT INTO "trial_user_attributes" VALUES(93,8,'score_time','0.00237');
INSERT INTO "trial_user_attributes" VALUES(94,8,'fold_min','-52.028262533174455');
INSERT INTO "trial_user_attributes" VALUES(95,8,'fold_max','-40.64877412607053');
INSERT INTO "trial_user_attributes" VALUES(96,8,'score_std_error','3.3556875499488292');
INSERT INTO "trial_user_attributes" VALUES(97,9,'worker','"vm:5331:0ae41ee7"');
INSERT INTO "trial_user_attributes" VALUES(98,9,'split_seed','1839233791');
INSERT INTO "trial_user_attributes" VALUES(99,9,'split_scheme','"ShuffleSplit(n_splits=2, random_state=None, test_size=None, train_size=None), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(100,9,'split_hash','"3f97c6d869ac6914"');
INSERT INTO "trial_user_attributes" VALUES(101,9,'n_train','54');
INSERT INTO "trial_user_attributes" VALUES(102,9,'n_validation','6');
INSERT INTO "trial_user_attributes" VALUES(103,9,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(104,9,'fold_scores','[-0.030833333333333334, -0.020833333333333332]');
INSERT INTO "trial_user_attributes" VALUES(105,9,'fit_time','0.00038');
INSERT INTO "trial_user_attributes" VALUES(106,9,'score_time','0.00015');
INSERT INTO "trial_user_attributes" VALUES(107,9,'fold_min','-0.030833333333333334');
INSERT INTO "trial_user_attributes" VALUES(108,9,'fold_max','-0.020833333333333332');
INSERT INTO "trial_user_attributes" VALUES(109,9,'score_std_error','0.005');
INSERT INTO "trial_user_attributes" VALUES(110,10,'worker','"vm:5331:0ae41ee7"');
INSERT INTO "trial_user_attributes" VALUES(111,10,'split_seed','623452746');
INSERT INTO "trial_user_attributes" VALUES(112,10,'split_scheme','"ShuffleSplit(n_splits=2, random_state=None, test_size=None, train_size=None), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(113,10,'split_hash','"f9efc94a921760ff"');
INSERT INTO "trial_user_attributes" VALUES(114,10,'n_train','54');
INSERT INTO "trial_user_attributes" VALUES(115,10,'n_validation','6');
INSERT INTO "trial_user_attributes" VALUES(116,10,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(117,10,'fold_scores','[-0.2809167810358282, -0.30591678103582814]');
INSERT INTO "trial_user_attributes" VALUES(118,10,'fit_time','0.000419');
INSERT INTO "trial_user_attributes" VALUES(119,10,'score_time','0.000144');
INSERT INTO "trial_user_attributes" VALUES(120,10,'fold_min','-0.30591678103582814');
INSERT INTO "trial_user_attributes" VALUES(121,10,'fold_max','-0.2809167810358282');
INSERT INTO "trial_user_attributes" VALUES(122,10,'score_std_error','0.012499999999999982');
INSERT INTO "trial_user_attributes" VALUES(123,11,'worker','"vm:5331:0ae41ee7"');
INSERT INTO "trial_user_attributes" VALUES(124,11,'split_seed','791620788');
INSERT INTO "trial_user_attributes" VALUES(125,11,'split_scheme','"ShuffleSplit(n_splits=2, random_state=None, test_size=None, train_size=None), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(126,11,'split_hash','"052c7388f1445334"');
INSERT INTO "trial_user_attributes" VALUES(127,11,'n_train','54');
INSERT INTO "trial_user_attributes" VALUES(128,11,'n_validation','6');
INSERT INTO "trial_user_attributes" VALUES(129,11,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(130,11,'fold_scores','[-0.05166666666666666, -0.05833333333333332]');
INSERT INTO "trial_user_attributes" VALUES(131,11,'fit_time','0.000394');
INSERT INTO "trial_user_attributes" VALUES(132,11,'score_time','0.000135');
INSERT INTO "trial_user_attributes" VALUES(133,11,'fold_min','-0.05833333333333332');
INSERT INTO "trial_user_attributes" VALUES(134,11,'fold_max','-0.05166666666666666');
INSERT INTO "trial_user_attributes" VALUES(135,11,'score_std_error','0.0033333333333333305');
INSERT INTO "trial_user_attributes" VALUES(136,12,'worker','"vm:5331:0ae41ee7"');
INSERT INTO "trial_user_attributes" VALUES(137,12,'split_seed','537528163');
INSERT INTO "trial_user_attributes" VALUES(138,12,'split_scheme','"ShuffleSplit(n_splits=2, random_state=None, test_size=None, train_size=None), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(139,12,'split_hash','"32410b124a8bd0f5"');
INSERT INTO "trial_user_attributes" VALUES(140,12,'n_train','54');
INSERT INTO "trial_user_attributes" VALUES(141,12,'n_validation','6');
INSERT INTO "trial_user_attributes" VALUES(142,12,'split_format','1');
INSERT INTO "trial_user_attributes" VALUES(143,12,'fold_scores','[-0.4955883876801934, -0.5305883876801935]');
INSERT INTO "trial_user_attributes" VALUES(144,12,'fit_time','0.000425');
INSERT INTO "trial_user_attributes" VALUES(145,12,'score_time','0.000165');
INSERT INTO "trial_user_attributes" VALUES(146,12,'fold_min','-0.5305883876801935');
INSERT INTO "trial_user_attributes" VALUES(147,12,'fold_max','-0.4955883876801934');
INSERT INTO "trial_user_attributes" VALUES(148,12,'score_std_error','0.017500000000000016');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,-1.60706306856585913467e-02,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,-3.15538400178886513369e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,-3.84200792723779285808e-02,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,-6.95545154322725900364e-02,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,-2.08723293765248776301e+01,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,-88.5892052685313,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,-4.4006951477081850399e+00,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,-4.56532622468836919455e+01,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,-2.58333333333333331482e-02,'FINITE');
INSERT INTO "trial_values" VALUES(10,10,0,-2.93416781035828133639e-01,'FINITE');
INSERT INTO "trial_values" VALUES(11,11,0,-5.49999999999999933386e-02,'FINITE');
INSERT INTO "trial_values" VALUES(12,12,0,-5.13088387680193491746e-01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-26 04:45:14.042097','2026-12-26 04:45:14.217582');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2026-12-26 04:45:14.226625','2026-12-26 04:45:14.279325');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2026-12-26 04:45:14.290411','2026-12-26 04:45:14.357067');
INSERT INTO "trials" VALUES(4,3,1,'COMPLETE','2026-12-26 04:45:14.367979','2026-12-26 04:45:14.436993');
INSERT INTO "trials" VALUES(5,0,2,'COMPLETE','2026-12-26 04:45:14.553396','2026-12-26 04:45:14.641803');
INSERT INTO "trials" VALUES(6,1,2,'COMPLETE','2026-12-26 04:45:14.650644','2026-12-26 04:45:14.717987');
INSERT INTO "trials" VALUES(7,2,2,'COMPLETE','2026-12-26 04:45:14.725743','2026-12-26 04:45:14.788160');
INSERT INTO "trials" VALUES(8,3,2,'COMPLETE','2026-12-26 04:45:14.795279','2026-12-26 04:45:14.865164');
INSERT INTO "trials" VALUES(9,0,3,'COMPLETE','2026-12-26 04:45:14.964115','2026-12-26 04:45:15.045210');
INSERT INTO "trials" VALUES(10,1,3,'COMPLETE','2026-12-26 04:45:15.053321','2026-12-26 04:45:15.118905');
INSERT INTO "trials" VALUES(11,2,3,'COMPLETE','2026-12-26 04:45:15.126533','2026-12-26 04:45:15.189968');
INSERT INTO "trials" VALUES(12,3,3,'COMPLETE','2026-12-26 04:45:15.197211','2026-12-26 04:45:15.263753');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;