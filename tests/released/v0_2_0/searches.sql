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
INSERT INTO "studies" VALUES(1,'xgboost');
INSERT INTO "studies" VALUES(2,'lightgbm');
INSERT INTO "studies" VALUES(3,'catboost');
INSERT INTO "studies" VALUES(4,'Bowl-4851db2fc8e0');
INSERT INTO "studies" VALUES(5,'Bowl-c20804476c47');
INSERT INTO "studies" VALUES(6,'ensemble');
INSERT INTO "studies" VALUES(7,'auto');
INSERT INTO "studies" VALUES(8,'copies');
INSERT INTO "studies" VALUES(9,'walk');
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
INSERT INTO "study_directions" VALUES(4,'MAXIMIZE',4,0);
INSERT INTO "study_directions" VALUES(5,'MAXIMIZE',5,0);
INSERT INTO "study_directions" VALUES(6,'MAXIMIZE',6,0);
INSERT INTO "study_directions" VALUES(7,'MAXIMIZE',7,0);
INSERT INTO "study_directions" VALUES(8,'MAXIMIZE',8,0);
INSERT INTO "study_directions" VALUES(9,'MAXIMIZE',9,0);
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
INSERT INTO "study_user_attributes" VALUES(1,1,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["XGBRegressor"], "estimator settings": {"early_stopping_rounds": "100000", "enable_categorical": "False", "max_depth": "2", "n_estimators": "100000"}, "early_stopping": "inner", "score name": "R\u00b2"}');
INSERT INTO "study_user_attributes" VALUES(2,1,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {"learning_rate": 0.07500000000000001}, "trial_value": 0.5782353767867234, "score": 0.5782353767867234, "std_error": null, "fold_scores": [], "rounds": 87, "family": "XGBRegressor", "metrics": {}, "chance_feasible": null}], "score": 0.5782353767867234, "std_error": 0.04867533688991257, "best_value": 0.5782353767867234, "optimism": 0.0, "n_fits": 0, "ensemble_order": [], "gain": null, "notes": [], "metric": "score", "n_trials": 1, "key": "c29bb1fb1f184186"}');
INSERT INTO "study_user_attributes" VALUES(3,2,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["LGBMRegressor"], "estimator settings": {"max_depth": "2", "n_estimators": "100000", "early_stopping_rounds": "100000"}, "early_stopping": "inner", "score name": "R\u00b2"}');
INSERT INTO "study_user_attributes" VALUES(4,2,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {"learning_rate": 0.07500000000000001}, "trial_value": 0.14765172209686717, "score": 0.14765172209686717, "std_error": null, "fold_scores": [], "rounds": 4755, "family": "LGBMRegressor", "metrics": {}, "chance_feasible": null}], "score": 0.14765172209686717, "std_error": 0.16907450197531376, "best_value": 0.14765172209686717, "optimism": 0.0, "n_fits": 0, "ensemble_order": [], "gain": null, "notes": [], "metric": "score", "n_trials": 1, "key": "32caaab1b4e8a26e"}');
INSERT INTO "study_user_attributes" VALUES(5,3,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["CatBoostRegressor"], "estimator settings": {"border_count": "16", "allow_writing_files": "False", "max_depth": "2", "n_estimators": "100000", "early_stopping_rounds": "100000"}, "early_stopping": "inner"}');
INSERT INTO "study_user_attributes" VALUES(6,3,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {"learning_rate": 0.07500000000000001}, "trial_value": 0.5413500138027856, "score": 0.5413500138027856, "std_error": null, "fold_scores": [], "rounds": 264, "family": "CatBoostRegressor", "metrics": {}, "chance_feasible": null}], "score": 0.5413500138027856, "std_error": 0.07104454628967254, "best_value": 0.5413500138027856, "optimism": 0.0, "n_fits": 0, "ensemble_order": [], "gain": null, "notes": [], "metric": "score", "n_trials": 1, "key": "b4c9d6028d0bbe98"}');
INSERT INTO "study_user_attributes" VALUES(7,4,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["Bowl"], "estimator settings": {}, "early_stopping": "inner"}');
INSERT INTO "study_user_attributes" VALUES(8,4,'reshuffle_details','"65bd265bd8d8"');
INSERT INTO "study_user_attributes" VALUES(9,4,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {"x": 0.34363443615989464}, "trial_value": -0.18093729735232528, "score": -0.13780396401899192, "std_error": 1.642041997679149e-17, "fold_scores": [0.23696270264767474, -0.08215396401899196, -0.11120396401899194, -0.4835039640189919, -0.24912063068565857], "rounds": null, "family": "Bowl", "metrics": {}, "chance_feasible": null}, {"trial_number": 2, "params": {"x": 0.09363443615989464}, "trial_value": -0.19337007927237795, "score": -0.1784867459390446, "std_error": 1.642041997679149e-17, "fold_scores": [0.19627992072762207, -0.12283674593904462, -0.1518867459390446, -0.5241867459390446, -0.28980341260571124], "rounds": null, "family": "Bowl", "metrics": {}, "chance_feasible": null}], "score": -0.13780396401899192, "std_error": 0.17625939141645758, "best_value": -0.07948784876560595, "optimism": 0.05831611525338597, "n_fits": 10, "ensemble_order": [], "gain": null, "notes": [], "metric": "score", "n_trials": 4, "key": "6a40ea0c68663163"}');
INSERT INTO "study_user_attributes" VALUES(10,5,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["Bowl"], "estimator settings": {}, "early_stopping": "inner"}');
INSERT INTO "study_user_attributes" VALUES(11,5,'reshuffle_details','"65bd265bd8d8"');
INSERT INTO "study_user_attributes" VALUES(12,5,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {"x": 0.11263046306340319}, "trial_value": -0.1972573433718347, "score": -0.1710073433718347, "std_error": 1.7554167342883506e-17, "fold_scores": [-0.1645406767051681, -0.179390676705168, -0.29397401003850143, -0.24994067670516804, 0.032809323294831966], "rounds": null, "family": "Bowl", "metrics": {}, "chance_feasible": null}, {"trial_number": 1, "params": {"x": 0.6126304630634032}, "trial_value": -0.2960878064352379, "score": -0.23363780643523793, "std_error": 1.7554167342883506e-17, "fold_scores": [-0.22717113976857128, -0.2420211397685712, -0.3566044731019047, -0.3125711397685712, -0.02982113976857123], "rounds": null, "family": "Bowl", "metrics": {}, "chance_feasible": null}], "score": -0.1710073433718347, "std_error": 0.10500383650398473, "best_value": -0.1972573433718347, "optimism": -0.026249999999999996, "n_fits": 10, "ensemble_order": [], "gain": null, "notes": ["The score is of models that trained on 50.00% of a fold''s rows, so it errs low for a model with more."], "metric": "score", "n_trials": 4, "key": "ab095488db12f616"}');
INSERT INTO "study_user_attributes" VALUES(13,6,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["Ridge"], "estimator settings": {}, "early_stopping": "inner", "score name": "R\u00b2"}');
INSERT INTO "study_user_attributes" VALUES(14,6,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {"alpha": 0.23688510002574326}, "trial_value": 0.44719185925483096, "score": 0.38290560738621116, "std_error": 0.0050503570590759335, "fold_scores": [0.3873317420160687, 0.5143748479364121, 0.24194864866663046, 0.3668395345538079, 0.40403326375813664], "rounds": null, "family": "Ridge", "metrics": {}, "chance_feasible": null}, {"trial_number": 1, "params": {"alpha": 23.688510002574326}, "trial_value": 0.380092427284049, "score": 0.37151432570295045, "std_error": 0.0050503570590759335, "fold_scores": [0.36339514431150477, 0.49193123316002196, 0.2537266495682672, 0.36575693542081267, 0.38276166605414585], "rounds": null, "family": "Ridge", "metrics": {}, "chance_feasible": null}], "score": 0.3770433642994233, "std_error": 0.08162634750971955, "best_value": 0.44719185925483096, "optimism": 0.07014849495540765, "n_fits": 10, "ensemble_order": [], "gain": null, "notes": ["The score is of models that trained on 50.00% of a fold''s rows, so it errs low for a model with more."], "metric": "score", "n_trials": 4, "key": "f16c322c9772d5e7"}');
INSERT INTO "study_user_attributes" VALUES(15,6,'reshuffle_ensemble','{"format": 2, "score": 0.4136421432695, "std_error": 0.0741709026057097, "n_models": 2, "shares": [[0, 0.6666666666666666, "Ridge", 0.44719185925483096], [1, 0.3333333333333333, "Ridge", 0.380092427284049]], "scores_by_size": [[1, 0.37224803138566664], [2, 0.4136421432695], [3, 0.4136421432695]], "n_trials": 4}');
INSERT INTO "study_user_attributes" VALUES(16,7,'reshuffle_setup','{"format": 2, "rows": 300, "y": "03d6b69e6ca07779", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "4366474d94c42d56", "sample_weight": null, "scoring": "score", "estimator": ["LGBMRegressor"], "estimator settings": {}, "early_stopping": "inner", "space version": 1, "score name": "R\u00b2"}');
INSERT INTO "study_user_attributes" VALUES(17,7,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 0, "params": {}, "trial_value": 0.5530064081693942, "score": 0.5481505891971955, "std_error": 0.039825629776128024, "fold_scores": [], "rounds": null, "family": "LGBMRegressor", "metrics": {}, "chance_feasible": null}, {"trial_number": 1, "params": {"num_leaves": 235, "max_cat_to_onehot": 22, "min_child_samples": 66, "colsample_bytree": 0.7347090658496378, "reg_alpha": 0.14180138782213683, "reg_lambda": 75.2332257193121, "learning_rate": 0.1640270750761293, "subsample": 0.840606307034126, "subsample_freq": 1, "n_estimators": 2000, "early_stopping_round": 30}, "trial_value": 0.406959842401187, "score": 0.39702604975742695, "std_error": 0.03945358379842573, "fold_scores": [], "rounds": 26, "family": "LGBMRegressor", "metrics": {}, "chance_feasible": null}, {"trial_number": 2, "params": {"num_leaves": 6, "max_cat_to_onehot": 5, "min_child_samples": 35, "colsample_bytree": 0.6801636113041831, "reg_alpha": 0.01692791845447565, "reg_lambda": 0.08614562228851633, "learning_rate": 0.041960680364600045, "subsample": 0.7232150026862999, "subsample_freq": 1, "n_estimators": 2000, "early_stopping_round": 30}, "trial_value": 0.3565310646443277, "score": 0.3561836621414544, "std_error": 0.03966345002761146, "fold_scores": [], "rounds": 70, "family": "LGBMRegressor", "metrics": {}, "chance_feasible": null}, {"trial_number": 3, "params": {"num_leaves": 68, "max_cat_to_onehot": 234, "min_child_samples": 125, "colsample_bytree": 0.952890884031456, "reg_alpha": 0.00833510836689407, "reg_lambda": 0.6570314430112906, "learning_rate": 0.1248823138346143, "subsample": 0.9188671765993434, "subsample_freq": 1, "n_estimators": 2000, "early_stopping_round": 30}, "trial_value": -0.04948096968168447, "score": -0.03330014825398563, "std_error": 0.03960029128975896, "fold_scores": [], "rounds": 1, "family": "LGBMRegressor", "metrics": {}, "chance_feasible": null}], "score": 0.33273776322501747, "std_error": 0.045761577801024425, "best_value": 0.5530064081693942, "optimism": 0.2202686449443767, "n_fits": 0, "ensemble_order": [], "gain": null, "notes": [], "metric": "score", "n_trials": 4, "key": "d8b1ecb96808750c"}');
INSERT INTO "study_user_attributes" VALUES(18,8,'reshuffle_setup','{"format": 2, "rows": 600, "y": "f1f292e7ea4ee568", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "99911002c608c5c2", "sample_weight": null, "scoring": "score", "estimator": ["KNeighborsRegressor"], "estimator settings": {}, "early_stopping": "inner", "score name": "R\u00b2"}');
INSERT INTO "study_user_attributes" VALUES(19,8,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 2, "params": {"n_neighbors": 1}, "trial_value": 0.7857580153628425, "score": 0.8328119903987758, "std_error": 0.02098885042671287, "fold_scores": [0.8841521479388819, 0.8129768555542388, 0.8229142778528673, 0.8853488470131459, 0.7586678236347455], "rounds": null, "family": "KNeighborsRegressor", "metrics": {}, "chance_feasible": null}, {"trial_number": 1, "params": {"n_neighbors": 5}, "trial_value": 0.561575275761704, "score": 0.5541370730272399, "std_error": 0.02098885042671287, "fold_scores": [0.5425293767692996, 0.5001841902931824, 0.614891576784379, 0.5600715446855069, 0.5530086766038316], "rounds": null, "family": "KNeighborsRegressor", "metrics": {}, "chance_feasible": null}], "score": 0.7185055834177346, "std_error": 0.11977784460425912, "best_value": 0.7857580153628425, "optimism": 0.06725243194510788, "n_fits": 10, "ensemble_order": [], "gain": null, "notes": [], "metric": "score", "n_trials": 4, "key": "4a4eeebafd1cbe37"}');
INSERT INTO "study_user_attributes" VALUES(20,9,'reshuffle_setup','{"format": 2, "rows": 300, "y": "156cc9a1a5b9791d", "groups": null, "scheme": "rotating(n_splits=5, n_rounds=10), reshuffled", "X": "8d64b7ea000b4a25", "sample_weight": null, "scoring": "score", "estimator": ["KNeighborsRegressor"], "estimator settings": {}, "early_stopping": "inner", "score name": "R\u00b2"}');
INSERT INTO "study_user_attributes" VALUES(21,9,'reshuffle_selection','{"format": 2, "finalists": [{"trial_number": 1, "params": {"n_neighbors": 5}, "trial_value": 0.9288877797259094, "score": 0.9416650623305906, "std_error": 0.0028342026311775127, "fold_scores": [0.9305758453685352, 0.9505927118250856, 0.9494417381237175, 0.945288807143547, 0.9324262091920681], "rounds": null, "family": "KNeighborsRegressor", "metrics": {}, "chance_feasible": null}, {"trial_number": 2, "params": {"n_neighbors": 1}, "trial_value": 0.9581687283424568, "score": 0.9311902309594672, "std_error": 0.0028342026311775127, "fold_scores": [0.9143413218368525, 0.9367163305691484, 0.9460097161856306, 0.9252732264252728, 0.9336105597804317], "rounds": null, "family": "KNeighborsRegressor", "metrics": {}, "chance_feasible": null}], "score": 0.9380609910116204, "std_error": 0.0073262293442081195, "best_value": 0.9581687283424568, "optimism": 0.020107737330836373, "n_fits": 10, "ensemble_order": [], "gain": null, "notes": ["The winner''s n_neighbors is at the upper end of its range; try a wider one."], "metric": "score", "n_trials": 4, "key": "0d69b54b73b7ef20"}');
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
INSERT INTO "trial_intermediate_values" VALUES(1,1,0,5.78235376786723431763e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,2,0,1.476517220968671662e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,3,0,5.41350013802785579031e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,4,0,-1.80937297352325277e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,5,0,-6.21738400178886485569e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,6,0,-1.93370079272377953794e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,7,0,-7.94878487656059534716e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(8,8,0,-1.97257343371834703571e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(9,9,0,-2.96087806435237910207e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(10,10,0,-2.44805908236869623761e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(11,11,0,-4.39686371300272826889e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(12,12,0,4.47191859254830959002e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(13,13,0,0.380092427284049,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(14,14,0,2.87343206426099673223e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(15,15,0,2.20100125432118876034e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(16,16,0,5.53006408169394170215e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(17,17,0,0.406959842401187,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(18,18,0,3.56531064644327710944e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(19,19,0,-4.94809696816844724054e-02,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(20,20,0,6.03701327389706166037e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(21,21,0,0.561575275761704,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(22,22,0,7.85758015362842510143e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(23,23,0,0.537023941040053,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(24,24,0,9.18121820169261249056e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(25,25,0,9.28887779725909412675e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(26,26,0,9.58168728342456810231e-01,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(27,27,0,9.19707028327108933041e-01,'FINITE');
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
INSERT INTO "trial_params" VALUES(1,1,'learning_rate',7.50000000000000111022e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.05, "high": 0.1, "log": false}}');
INSERT INTO "trial_params" VALUES(2,2,'learning_rate',7.50000000000000111022e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.05, "high": 0.1, "log": false}}');
INSERT INTO "trial_params" VALUES(3,3,'learning_rate',7.50000000000000111022e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.05, "high": 0.1, "log": false}}');
INSERT INTO "trial_params" VALUES(4,4,'x',3.43634436159894640638e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(5,5,'x',8.43634436159894640638e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(6,6,'x',9.36344361598946406388e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(7,7,'x',5.93634436159894640638e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(8,8,'x',1.12630463063403185586e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(9,9,'x',6.12630463063403185586e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(10,10,'x',3.62630463063403185586e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(11,11,'x',8.62630463063403185586e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(12,12,'alpha',2.36885100025743255969e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.01, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(13,13,'alpha',2.36885100025743255969e+01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.01, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(14,14,'alpha',2.3688510002574318658e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.01, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(15,15,'alpha',2.3688510002574321156e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.01, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(16,17,'num_leaves',235.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 4, "high": 512}}');
INSERT INTO "trial_params" VALUES(17,17,'max_cat_to_onehot',22.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 4, "high": 256}}');
INSERT INTO "trial_params" VALUES(18,17,'min_child_samples',66.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 2, "high": 128}}');
INSERT INTO "trial_params" VALUES(19,17,'colsample_bytree',7.34709065849637799061e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.4, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(20,17,'reg_alpha',1.41801387822136831795e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 10.0, "log": true}}');
INSERT INTO "trial_params" VALUES(21,17,'reg_lambda',75.2332257193121,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(22,17,'learning_rate',1.64027075076129291719e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.03, "high": 0.4, "log": true}}');
INSERT INTO "trial_params" VALUES(23,17,'subsample',0.840606307034126,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.7, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(24,17,'subsample_freq',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1]}}');
INSERT INTO "trial_params" VALUES(25,17,'n_estimators',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [2000]}}');
INSERT INTO "trial_params" VALUES(26,17,'early_stopping_round',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [30]}}');
INSERT INTO "trial_params" VALUES(27,18,'num_leaves',6.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 4, "high": 512}}');
INSERT INTO "trial_params" VALUES(28,18,'max_cat_to_onehot',5.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 4, "high": 256}}');
INSERT INTO "trial_params" VALUES(29,18,'min_child_samples',35.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 2, "high": 128}}');
INSERT INTO "trial_params" VALUES(30,18,'colsample_bytree',6.80163611304183124417e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.4, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(31,18,'reg_alpha',1.69279184544756516883e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 10.0, "log": true}}');
INSERT INTO "trial_params" VALUES(32,18,'reg_lambda',8.61456222885163269697e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(33,18,'learning_rate',4.19606803646000448004e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.03, "high": 0.4, "log": true}}');
INSERT INTO "trial_params" VALUES(34,18,'subsample',7.2321500268629990149e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.7, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(35,18,'subsample_freq',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1]}}');
INSERT INTO "trial_params" VALUES(36,18,'n_estimators',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [2000]}}');
INSERT INTO "trial_params" VALUES(37,18,'early_stopping_round',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [30]}}');
INSERT INTO "trial_params" VALUES(38,19,'num_leaves',68.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 4, "high": 512}}');
INSERT INTO "trial_params" VALUES(39,19,'max_cat_to_onehot',234.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 4, "high": 256}}');
INSERT INTO "trial_params" VALUES(40,19,'min_child_samples',125.0,'{"name": "IntDistribution", "attributes": {"log": true, "step": 1, "low": 2, "high": 128}}');
INSERT INTO "trial_params" VALUES(41,19,'colsample_bytree',0.952890884031456,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.4, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(42,19,'reg_alpha',0.00833510836689407,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 10.0, "log": true}}');
INSERT INTO "trial_params" VALUES(43,19,'reg_lambda',6.57031443011290572364e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 100.0, "log": true}}');
INSERT INTO "trial_params" VALUES(44,19,'learning_rate',1.24882313834614303016e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.03, "high": 0.4, "log": true}}');
INSERT INTO "trial_params" VALUES(45,19,'subsample',9.18867176599343360443e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.7, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(46,19,'subsample_freq',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1]}}');
INSERT INTO "trial_params" VALUES(47,19,'n_estimators',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [2000]}}');
INSERT INTO "trial_params" VALUES(48,19,'early_stopping_round',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [30]}}');
INSERT INTO "trial_params" VALUES(49,20,'n_neighbors',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(50,21,'n_neighbors',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(51,22,'n_neighbors',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(52,23,'n_neighbors',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(53,24,'n_neighbors',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(54,25,'n_neighbors',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(55,26,'n_neighbors',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
INSERT INTO "trial_params" VALUES(56,27,'n_neighbors',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3, 5]}}');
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
INSERT INTO "trial_user_attributes" VALUES(1,1,'worker','"host:6127:a2cbbb6f"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(3,1,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(4,1,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(5,1,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(6,1,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(7,1,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(8,1,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(9,1,'fold_scores','[0.5782353767867234]');
INSERT INTO "trial_user_attributes" VALUES(10,1,'fit_time','0.91187');
INSERT INTO "trial_user_attributes" VALUES(11,1,'score_time','0.006747');
INSERT INTO "trial_user_attributes" VALUES(12,1,'fold_half_gap','0.04353654484541908');
INSERT INTO "trial_user_attributes" VALUES(13,1,'boosting_rounds','[87]');
INSERT INTO "trial_user_attributes" VALUES(14,1,'cut_off_rounds','[2171]');
INSERT INTO "trial_user_attributes" VALUES(15,2,'worker','"host:6127:8231dd0c"');
INSERT INTO "trial_user_attributes" VALUES(16,2,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(17,2,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(18,2,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(19,2,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(20,2,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(21,2,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(22,2,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(23,2,'fold_scores','[0.14765172209686717]');
INSERT INTO "trial_user_attributes" VALUES(24,2,'fit_time','1.076613');
INSERT INTO "trial_user_attributes" VALUES(25,2,'score_time','0.021003');
INSERT INTO "trial_user_attributes" VALUES(26,2,'fold_half_gap','0.1512248318714896');
INSERT INTO "trial_user_attributes" VALUES(27,2,'boosting_rounds','[4755]');
INSERT INTO "trial_user_attributes" VALUES(28,2,'cut_off_rounds','[4755]');
INSERT INTO "trial_user_attributes" VALUES(29,3,'worker','"host:6127:50e8f809"');
INSERT INTO "trial_user_attributes" VALUES(30,3,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(31,3,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(32,3,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(33,3,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(34,3,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(35,3,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(36,3,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(37,3,'fold_scores','[0.5413500138027856]');
INSERT INTO "trial_user_attributes" VALUES(38,3,'fit_time','0.760019');
INSERT INTO "trial_user_attributes" VALUES(39,3,'score_time','0.003188');
INSERT INTO "trial_user_attributes" VALUES(40,3,'fold_half_gap','0.0635441739737353');
INSERT INTO "trial_user_attributes" VALUES(41,3,'boosting_rounds','[264]');
INSERT INTO "trial_user_attributes" VALUES(42,3,'cut_off_rounds','[1060]');
INSERT INTO "trial_user_attributes" VALUES(43,4,'worker','"host:6127:711039dc"');
INSERT INTO "trial_user_attributes" VALUES(44,4,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(45,4,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(46,4,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(47,4,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(48,4,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(49,4,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(50,4,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(51,4,'fold_scores','[-0.18093729735232528]');
INSERT INTO "trial_user_attributes" VALUES(52,4,'fit_time','0.000391');
INSERT INTO "trial_user_attributes" VALUES(53,4,'score_time','0.00013');
INSERT INTO "trial_user_attributes" VALUES(54,4,'fold_half_gap','0.13043333333333332');
INSERT INTO "trial_user_attributes" VALUES(55,5,'worker','"host:6127:711039dc"');
INSERT INTO "trial_user_attributes" VALUES(56,5,'split_seed','1839233025');
INSERT INTO "trial_user_attributes" VALUES(57,5,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(58,5,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(59,5,'split_hash','"ff92f010e08baaa8"');
INSERT INTO "trial_user_attributes" VALUES(60,5,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(61,5,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(62,5,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(63,5,'fold_scores','[-0.6217384001788865]');
INSERT INTO "trial_user_attributes" VALUES(64,5,'fit_time','0.000373');
INSERT INTO "trial_user_attributes" VALUES(65,5,'score_time','0.000119');
INSERT INTO "trial_user_attributes" VALUES(66,5,'fold_half_gap','0.02073333333333327');
INSERT INTO "trial_user_attributes" VALUES(67,6,'worker','"host:6127:711039dc"');
INSERT INTO "trial_user_attributes" VALUES(68,6,'split_seed','1839233026');
INSERT INTO "trial_user_attributes" VALUES(69,6,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(70,6,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(71,6,'split_hash','"0a35180a49ff6942"');
INSERT INTO "trial_user_attributes" VALUES(72,6,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(73,6,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(74,6,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(75,6,'fold_scores','[-0.19337007927237795]');
INSERT INTO "trial_user_attributes" VALUES(76,6,'fit_time','0.000399');
INSERT INTO "trial_user_attributes" VALUES(77,6,'score_time','0.000125');
INSERT INTO "trial_user_attributes" VALUES(78,6,'fold_half_gap','0.1141166666666667');
INSERT INTO "trial_user_attributes" VALUES(79,7,'worker','"host:6127:711039dc"');
INSERT INTO "trial_user_attributes" VALUES(80,7,'split_seed','1839233027');
INSERT INTO "trial_user_attributes" VALUES(81,7,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(82,7,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(83,7,'split_hash','"82739652fabbf877"');
INSERT INTO "trial_user_attributes" VALUES(84,7,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(85,7,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(86,7,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(87,7,'fold_scores','[-0.07948784876560595]');
INSERT INTO "trial_user_attributes" VALUES(88,7,'fit_time','0.000333');
INSERT INTO "trial_user_attributes" VALUES(89,7,'score_time','0.00019');
INSERT INTO "trial_user_attributes" VALUES(90,7,'fold_half_gap','0.11983333333333335');
INSERT INTO "trial_user_attributes" VALUES(91,8,'worker','"host:6127:701e3e36"');
INSERT INTO "trial_user_attributes" VALUES(92,8,'subsample','{"train": 0.5, "validation": 1.0, "seed": 1839438734, "hash": "e33ef416879526ff"}');
INSERT INTO "trial_user_attributes" VALUES(93,8,'split_seed','841290752');
INSERT INTO "trial_user_attributes" VALUES(94,8,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(95,8,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(96,8,'split_hash','"0d3ebda61c9fbfe2"');
INSERT INTO "trial_user_attributes" VALUES(97,8,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(98,8,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(99,8,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(100,8,'fold_scores','[-0.1972573433718347]');
INSERT INTO "trial_user_attributes" VALUES(101,8,'fit_time','0.000344');
INSERT INTO "trial_user_attributes" VALUES(102,8,'score_time','0.000142');
INSERT INTO "trial_user_attributes" VALUES(103,8,'fold_half_gap','0.15301666666666672');
INSERT INTO "trial_user_attributes" VALUES(104,9,'worker','"host:6127:701e3e36"');
INSERT INTO "trial_user_attributes" VALUES(105,9,'subsample','{"train": 0.5, "validation": 1.0, "seed": 1031439114, "hash": "60149e2f376c4bb2"}');
INSERT INTO "trial_user_attributes" VALUES(106,9,'split_seed','841290753');
INSERT INTO "trial_user_attributes" VALUES(107,9,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(108,9,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(109,9,'split_hash','"4405ac4d51431294"');
INSERT INTO "trial_user_attributes" VALUES(110,9,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(111,9,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(112,9,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(113,9,'fold_scores','[-0.2960878064352379]');
INSERT INTO "trial_user_attributes" VALUES(114,9,'fit_time','0.000333');
INSERT INTO "trial_user_attributes" VALUES(115,9,'score_time','0.000152');
INSERT INTO "trial_user_attributes" VALUES(116,9,'fold_half_gap','0.02554999999999999');
INSERT INTO "trial_user_attributes" VALUES(117,10,'worker','"host:6127:701e3e36"');
INSERT INTO "trial_user_attributes" VALUES(118,10,'subsample','{"train": 0.5, "validation": 1.0, "seed": 265039003, "hash": "0c2b8cc3001df552"}');
INSERT INTO "trial_user_attributes" VALUES(119,10,'split_seed','841290754');
INSERT INTO "trial_user_attributes" VALUES(120,10,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(121,10,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(122,10,'split_hash','"4dc08094da18d451"');
INSERT INTO "trial_user_attributes" VALUES(123,10,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(124,10,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(125,10,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(126,10,'fold_scores','[-0.24480590823686962]');
INSERT INTO "trial_user_attributes" VALUES(127,10,'fit_time','0.000371');
INSERT INTO "trial_user_attributes" VALUES(128,10,'score_time','0.000126');
INSERT INTO "trial_user_attributes" VALUES(129,10,'fold_half_gap','0.22421666666666662');
INSERT INTO "trial_user_attributes" VALUES(130,11,'worker','"host:6127:701e3e36"');
INSERT INTO "trial_user_attributes" VALUES(131,11,'subsample','{"train": 0.5, "validation": 1.0, "seed": 1394880728, "hash": "daa0ba63168302eb"}');
INSERT INTO "trial_user_attributes" VALUES(132,11,'split_seed','841290755');
INSERT INTO "trial_user_attributes" VALUES(133,11,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(134,11,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(135,11,'split_hash','"81e2aec4db87ddbe"');
INSERT INTO "trial_user_attributes" VALUES(136,11,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(137,11,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(138,11,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(139,11,'fold_scores','[-0.4396863713002728]');
INSERT INTO "trial_user_attributes" VALUES(140,11,'fit_time','0.000411');
INSERT INTO "trial_user_attributes" VALUES(141,11,'score_time','0.000146');
INSERT INTO "trial_user_attributes" VALUES(142,11,'fold_half_gap','0.08023333333333335');
INSERT INTO "trial_user_attributes" VALUES(143,12,'worker','"host:6127:73072b88"');
INSERT INTO "trial_user_attributes" VALUES(144,12,'subsample','{"train": 0.5, "validation": 1.0, "seed": 759260342, "hash": "8ebf9a6f2ec19acb"}');
INSERT INTO "trial_user_attributes" VALUES(145,12,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(146,12,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(147,12,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(148,12,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(149,12,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(150,12,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(151,12,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(152,12,'fold_scores','[0.44719185925483096]');
INSERT INTO "trial_user_attributes" VALUES(153,12,'fit_time','0.002118');
INSERT INTO "trial_user_attributes" VALUES(154,12,'score_time','0.005131');
INSERT INTO "trial_user_attributes" VALUES(155,12,'fold_half_gap','0.10314311365218465');
INSERT INTO "trial_user_attributes" VALUES(156,13,'worker','"host:6127:73072b88"');
INSERT INTO "trial_user_attributes" VALUES(157,13,'subsample','{"train": 0.5, "validation": 1.0, "seed": 305961541, "hash": "aa585ef43baadf48"}');
INSERT INTO "trial_user_attributes" VALUES(158,13,'split_seed','1839233025');
INSERT INTO "trial_user_attributes" VALUES(159,13,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(160,13,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(161,13,'split_hash','"ff92f010e08baaa8"');
INSERT INTO "trial_user_attributes" VALUES(162,13,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(163,13,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(164,13,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(165,13,'fold_scores','[0.380092427284049]');
INSERT INTO "trial_user_attributes" VALUES(166,13,'fit_time','0.006341');
INSERT INTO "trial_user_attributes" VALUES(167,13,'score_time','0.000879');
INSERT INTO "trial_user_attributes" VALUES(168,13,'fold_half_gap','0.05135745474815373');
INSERT INTO "trial_user_attributes" VALUES(169,14,'worker','"host:6127:73072b88"');
INSERT INTO "trial_user_attributes" VALUES(170,14,'subsample','{"train": 0.5, "validation": 1.0, "seed": 1364368268, "hash": "9bb08a94447a0274"}');
INSERT INTO "trial_user_attributes" VALUES(171,14,'split_seed','1839233026');
INSERT INTO "trial_user_attributes" VALUES(172,14,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(173,14,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(174,14,'split_hash','"0a35180a49ff6942"');
INSERT INTO "trial_user_attributes" VALUES(175,14,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(176,14,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(177,14,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(178,14,'fold_scores','[0.2873432064260997]');
INSERT INTO "trial_user_attributes" VALUES(179,14,'fit_time','0.00224');
INSERT INTO "trial_user_attributes" VALUES(180,14,'score_time','0.000794');
INSERT INTO "trial_user_attributes" VALUES(181,14,'fold_half_gap','0.01659068609446651');
INSERT INTO "trial_user_attributes" VALUES(182,15,'worker','"host:6127:73072b88"');
INSERT INTO "trial_user_attributes" VALUES(183,15,'subsample','{"train": 0.5, "validation": 1.0, "seed": 2235962, "hash": "9227d9ff96345fcf"}');
INSERT INTO "trial_user_attributes" VALUES(184,15,'split_seed','1839233027');
INSERT INTO "trial_user_attributes" VALUES(185,15,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(186,15,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(187,15,'split_hash','"82739652fabbf877"');
INSERT INTO "trial_user_attributes" VALUES(188,15,'n_train','120');
INSERT INTO "trial_user_attributes" VALUES(189,15,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(190,15,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(191,15,'fold_scores','[0.22010012543211888]');
INSERT INTO "trial_user_attributes" VALUES(192,15,'fit_time','0.004545');
INSERT INTO "trial_user_attributes" VALUES(193,15,'score_time','0.001038');
INSERT INTO "trial_user_attributes" VALUES(194,15,'fold_half_gap','0.009509943840349866');
INSERT INTO "trial_user_attributes" VALUES(195,16,'worker','"host:6127:3f1a8827"');
INSERT INTO "trial_user_attributes" VALUES(196,16,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(197,16,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(198,16,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(199,16,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(200,16,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(201,16,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(202,16,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(203,16,'fold_scores','[0.5530064081693942]');
INSERT INTO "trial_user_attributes" VALUES(204,16,'fit_time','0.036952');
INSERT INTO "trial_user_attributes" VALUES(205,16,'score_time','0.005449');
INSERT INTO "trial_user_attributes" VALUES(206,16,'fold_half_gap','0.00915072378805537');
INSERT INTO "trial_user_attributes" VALUES(207,17,'worker','"host:6127:3f1a8827"');
INSERT INTO "trial_user_attributes" VALUES(208,17,'split_seed','1839233025');
INSERT INTO "trial_user_attributes" VALUES(209,17,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(210,17,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(211,17,'split_hash','"ff92f010e08baaa8"');
INSERT INTO "trial_user_attributes" VALUES(212,17,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(213,17,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(214,17,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(215,17,'fold_scores','[0.406959842401187]');
INSERT INTO "trial_user_attributes" VALUES(216,17,'fit_time','0.012502');
INSERT INTO "trial_user_attributes" VALUES(217,17,'score_time','0.001812');
INSERT INTO "trial_user_attributes" VALUES(218,17,'fold_half_gap','0.06253602917228451');
INSERT INTO "trial_user_attributes" VALUES(219,17,'boosting_rounds','[26]');
INSERT INTO "trial_user_attributes" VALUES(220,18,'worker','"host:6127:3f1a8827"');
INSERT INTO "trial_user_attributes" VALUES(221,18,'split_seed','1839233026');
INSERT INTO "trial_user_attributes" VALUES(222,18,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(223,18,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(224,18,'split_hash','"0a35180a49ff6942"');
INSERT INTO "trial_user_attributes" VALUES(225,18,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(226,18,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(227,18,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(228,18,'fold_scores','[0.3565310646443277]');
INSERT INTO "trial_user_attributes" VALUES(229,18,'fit_time','0.016653');
INSERT INTO "trial_user_attributes" VALUES(230,18,'score_time','0.001912');
INSERT INTO "trial_user_attributes" VALUES(231,18,'fold_half_gap','0.0447587752897558');
INSERT INTO "trial_user_attributes" VALUES(232,18,'boosting_rounds','[70]');
INSERT INTO "trial_user_attributes" VALUES(233,19,'worker','"host:6127:3f1a8827"');
INSERT INTO "trial_user_attributes" VALUES(234,19,'split_seed','1839233027');
INSERT INTO "trial_user_attributes" VALUES(235,19,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(236,19,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(237,19,'split_hash','"82739652fabbf877"');
INSERT INTO "trial_user_attributes" VALUES(238,19,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(239,19,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(240,19,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(241,19,'fold_scores','[-0.04948096968168447]');
INSERT INTO "trial_user_attributes" VALUES(242,19,'fit_time','0.014167');
INSERT INTO "trial_user_attributes" VALUES(243,19,'score_time','0.00206');
INSERT INTO "trial_user_attributes" VALUES(244,19,'fold_half_gap','0.046160814512560155');
INSERT INTO "trial_user_attributes" VALUES(245,19,'boosting_rounds','[1]');
INSERT INTO "trial_user_attributes" VALUES(246,20,'worker','"host:6127:4563180f"');
INSERT INTO "trial_user_attributes" VALUES(247,20,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(248,20,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(249,20,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(250,20,'split_hash','"8b772c95fcfe8631"');
INSERT INTO "trial_user_attributes" VALUES(251,20,'n_train','480');
INSERT INTO "trial_user_attributes" VALUES(252,20,'n_validation','120');
INSERT INTO "trial_user_attributes" VALUES(253,20,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(254,20,'fold_scores','[0.6037013273897062]');
INSERT INTO "trial_user_attributes" VALUES(255,20,'fit_time','0.001538');
INSERT INTO "trial_user_attributes" VALUES(256,20,'score_time','0.001778');
INSERT INTO "trial_user_attributes" VALUES(257,20,'fold_half_gap','0.09482806236868191');
INSERT INTO "trial_user_attributes" VALUES(258,21,'worker','"host:6127:4563180f"');
INSERT INTO "trial_user_attributes" VALUES(259,21,'split_seed','1839233025');
INSERT INTO "trial_user_attributes" VALUES(260,21,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(261,21,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(262,21,'split_hash','"55f663cb4b1294b1"');
INSERT INTO "trial_user_attributes" VALUES(263,21,'n_train','480');
INSERT INTO "trial_user_attributes" VALUES(264,21,'n_validation','120');
INSERT INTO "trial_user_attributes" VALUES(265,21,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(266,21,'fold_scores','[0.561575275761704]');
INSERT INTO "trial_user_attributes" VALUES(267,21,'fit_time','0.00232');
INSERT INTO "trial_user_attributes" VALUES(268,21,'score_time','0.002521');
INSERT INTO "trial_user_attributes" VALUES(269,21,'fold_half_gap','0.09027549365287524');
INSERT INTO "trial_user_attributes" VALUES(270,22,'worker','"host:6127:4563180f"');
INSERT INTO "trial_user_attributes" VALUES(271,22,'split_seed','1839233026');
INSERT INTO "trial_user_attributes" VALUES(272,22,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(273,22,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(274,22,'split_hash','"441848edc81c20af"');
INSERT INTO "trial_user_attributes" VALUES(275,22,'n_train','480');
INSERT INTO "trial_user_attributes" VALUES(276,22,'n_validation','120');
INSERT INTO "trial_user_attributes" VALUES(277,22,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(278,22,'fold_scores','[0.7857580153628425]');
INSERT INTO "trial_user_attributes" VALUES(279,22,'fit_time','0.002016');
INSERT INTO "trial_user_attributes" VALUES(280,22,'score_time','0.002209');
INSERT INTO "trial_user_attributes" VALUES(281,22,'fold_half_gap','0.040037012367443114');
INSERT INTO "trial_user_attributes" VALUES(282,23,'worker','"host:6127:4563180f"');
INSERT INTO "trial_user_attributes" VALUES(283,23,'split_seed','1839233027');
INSERT INTO "trial_user_attributes" VALUES(284,23,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(285,23,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(286,23,'split_hash','"a38730f8beb3686b"');
INSERT INTO "trial_user_attributes" VALUES(287,23,'n_train','480');
INSERT INTO "trial_user_attributes" VALUES(288,23,'n_validation','120');
INSERT INTO "trial_user_attributes" VALUES(289,23,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(290,23,'fold_scores','[0.537023941040053]');
INSERT INTO "trial_user_attributes" VALUES(291,23,'fit_time','0.002355');
INSERT INTO "trial_user_attributes" VALUES(292,23,'score_time','0.002648');
INSERT INTO "trial_user_attributes" VALUES(293,23,'fold_half_gap','0.1970924309786185');
INSERT INTO "trial_user_attributes" VALUES(294,24,'worker','"host:6127:1a034457"');
INSERT INTO "trial_user_attributes" VALUES(295,24,'split_seed','1839233024');
INSERT INTO "trial_user_attributes" VALUES(296,24,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(297,24,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(298,24,'split_hash','"5864ef2f04151251"');
INSERT INTO "trial_user_attributes" VALUES(299,24,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(300,24,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(301,24,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(302,24,'fold_scores','[0.9181218201692612]');
INSERT INTO "trial_user_attributes" VALUES(303,24,'fit_time','0.001839');
INSERT INTO "trial_user_attributes" VALUES(304,24,'score_time','0.001867');
INSERT INTO "trial_user_attributes" VALUES(305,24,'fold_half_gap','0.01862733286165763');
INSERT INTO "trial_user_attributes" VALUES(306,25,'worker','"host:6127:1a034457"');
INSERT INTO "trial_user_attributes" VALUES(307,25,'split_seed','1839233025');
INSERT INTO "trial_user_attributes" VALUES(308,25,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(309,25,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(310,25,'split_hash','"ff92f010e08baaa8"');
INSERT INTO "trial_user_attributes" VALUES(311,25,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(312,25,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(313,25,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(314,25,'fold_scores','[0.9288877797259094]');
INSERT INTO "trial_user_attributes" VALUES(315,25,'fit_time','0.001667');
INSERT INTO "trial_user_attributes" VALUES(316,25,'score_time','0.001464');
INSERT INTO "trial_user_attributes" VALUES(317,25,'fold_half_gap','0.04238781216699633');
INSERT INTO "trial_user_attributes" VALUES(318,26,'worker','"host:6127:1a034457"');
INSERT INTO "trial_user_attributes" VALUES(319,26,'split_seed','1839233026');
INSERT INTO "trial_user_attributes" VALUES(320,26,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(321,26,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(322,26,'split_hash','"0a35180a49ff6942"');
INSERT INTO "trial_user_attributes" VALUES(323,26,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(324,26,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(325,26,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(326,26,'fold_scores','[0.9581687283424568]');
INSERT INTO "trial_user_attributes" VALUES(327,26,'fit_time','0.001317');
INSERT INTO "trial_user_attributes" VALUES(328,26,'score_time','0.001279');
INSERT INTO "trial_user_attributes" VALUES(329,26,'fold_half_gap','0.0026752096561214467');
INSERT INTO "trial_user_attributes" VALUES(330,27,'worker','"host:6127:1a034457"');
INSERT INTO "trial_user_attributes" VALUES(331,27,'split_seed','1839233027');
INSERT INTO "trial_user_attributes" VALUES(332,27,'split_scheme','"rotating(n_splits=5, n_rounds=10), reshuffled"');
INSERT INTO "trial_user_attributes" VALUES(333,27,'split_traits','["varies", "reshuffled", "partition", "in_turns"]');
INSERT INTO "trial_user_attributes" VALUES(334,27,'split_hash','"82739652fabbf877"');
INSERT INTO "trial_user_attributes" VALUES(335,27,'n_train','240');
INSERT INTO "trial_user_attributes" VALUES(336,27,'n_validation','60');
INSERT INTO "trial_user_attributes" VALUES(337,27,'split_format','2');
INSERT INTO "trial_user_attributes" VALUES(338,27,'fold_scores','[0.9197070283271089]');
INSERT INTO "trial_user_attributes" VALUES(339,27,'fit_time','0.001286');
INSERT INTO "trial_user_attributes" VALUES(340,27,'score_time','0.001279');
INSERT INTO "trial_user_attributes" VALUES(341,27,'fold_half_gap','0.03491182323464842');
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
INSERT INTO "trial_values" VALUES(1,1,0,5.78235376786723431763e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,1.476517220968671662e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,5.41350013802785579031e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,-1.80937297352325277e-01,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,-6.21738400178886485569e-01,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,-1.93370079272377953794e-01,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,-7.94878487656059534716e-02,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,-1.97257343371834703571e-01,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,-2.96087806435237910207e-01,'FINITE');
INSERT INTO "trial_values" VALUES(10,10,0,-2.44805908236869623761e-01,'FINITE');
INSERT INTO "trial_values" VALUES(11,11,0,-4.39686371300272826889e-01,'FINITE');
INSERT INTO "trial_values" VALUES(12,12,0,4.47191859254830959002e-01,'FINITE');
INSERT INTO "trial_values" VALUES(13,13,0,0.380092427284049,'FINITE');
INSERT INTO "trial_values" VALUES(14,14,0,2.87343206426099673223e-01,'FINITE');
INSERT INTO "trial_values" VALUES(15,15,0,2.20100125432118876034e-01,'FINITE');
INSERT INTO "trial_values" VALUES(16,16,0,5.53006408169394170215e-01,'FINITE');
INSERT INTO "trial_values" VALUES(17,17,0,0.406959842401187,'FINITE');
INSERT INTO "trial_values" VALUES(18,18,0,3.56531064644327710944e-01,'FINITE');
INSERT INTO "trial_values" VALUES(19,19,0,-4.94809696816844724054e-02,'FINITE');
INSERT INTO "trial_values" VALUES(20,20,0,6.03701327389706166037e-01,'FINITE');
INSERT INTO "trial_values" VALUES(21,21,0,0.561575275761704,'FINITE');
INSERT INTO "trial_values" VALUES(22,22,0,7.85758015362842510143e-01,'FINITE');
INSERT INTO "trial_values" VALUES(23,23,0,0.537023941040053,'FINITE');
INSERT INTO "trial_values" VALUES(24,24,0,9.18121820169261249056e-01,'FINITE');
INSERT INTO "trial_values" VALUES(25,25,0,9.28887779725909412675e-01,'FINITE');
INSERT INTO "trial_values" VALUES(26,26,0,9.58168728342456810231e-01,'FINITE');
INSERT INTO "trial_values" VALUES(27,27,0,9.19707028327108933041e-01,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-29 11:46:25.676866','2026-12-29 11:46:26.778434');
INSERT INTO "trials" VALUES(2,0,2,'COMPLETE','2026-12-29 11:46:26.990347','2026-12-29 11:46:28.389358');
INSERT INTO "trials" VALUES(3,0,3,'COMPLETE','2026-12-29 11:46:28.615088','2026-12-29 11:46:29.457547');
INSERT INTO "trials" VALUES(4,0,4,'COMPLETE','2026-12-29 11:46:29.677312','2026-12-29 11:46:29.750060');
INSERT INTO "trials" VALUES(5,1,4,'COMPLETE','2026-12-29 11:46:29.771598','2026-12-29 11:46:29.803545');
INSERT INTO "trials" VALUES(6,2,4,'COMPLETE','2026-12-29 11:46:29.808015','2026-12-29 11:46:29.871352');
INSERT INTO "trials" VALUES(7,3,4,'COMPLETE','2026-12-29 11:46:29.882068','2026-12-29 11:46:29.915799');
INSERT INTO "trials" VALUES(8,0,5,'COMPLETE','2026-12-29 11:46:30.067348','2026-12-29 11:46:30.148556');
INSERT INTO "trials" VALUES(9,1,5,'COMPLETE','2026-12-29 11:46:30.163673','2026-12-29 11:46:30.224296');
INSERT INTO "trials" VALUES(10,2,5,'COMPLETE','2026-12-29 11:46:30.239397','2026-12-29 11:46:30.310550');
INSERT INTO "trials" VALUES(11,3,5,'COMPLETE','2026-12-29 11:46:30.316285','2026-12-29 11:46:30.382508');
INSERT INTO "trials" VALUES(12,0,6,'COMPLETE','2026-12-29 11:46:30.658263','2026-12-29 11:46:30.752782');
INSERT INTO "trials" VALUES(13,1,6,'COMPLETE','2026-12-29 11:46:30.770697','2026-12-29 11:46:30.831541');
INSERT INTO "trials" VALUES(14,2,6,'COMPLETE','2026-12-29 11:46:30.842043','2026-12-29 11:46:30.915963');
INSERT INTO "trials" VALUES(15,3,6,'COMPLETE','2026-12-29 11:46:30.931464','2026-12-29 11:46:31.000418');
INSERT INTO "trials" VALUES(16,0,7,'COMPLETE','2026-12-29 11:46:31.303905','2026-12-29 11:46:31.397818');
INSERT INTO "trials" VALUES(17,1,7,'COMPLETE','2026-12-29 11:46:31.403753','2026-12-29 11:46:31.529659');
INSERT INTO "trials" VALUES(18,2,7,'COMPLETE','2026-12-29 11:46:31.539693','2026-12-29 11:46:31.631810');
INSERT INTO "trials" VALUES(19,3,7,'COMPLETE','2026-12-29 11:46:31.637920','2026-12-29 11:46:31.720664');
INSERT INTO "trials" VALUES(20,0,8,'COMPLETE','2026-12-29 11:46:31.869660','2026-12-29 11:46:31.916723');
INSERT INTO "trials" VALUES(21,1,8,'COMPLETE','2026-12-29 11:46:31.922825','2026-12-29 11:46:31.964956');
INSERT INTO "trials" VALUES(22,2,8,'COMPLETE','2026-12-29 11:46:31.970270','2026-12-29 11:46:32.009846');
INSERT INTO "trials" VALUES(23,3,8,'COMPLETE','2026-12-29 11:46:32.016079','2026-12-29 11:46:32.059834');
INSERT INTO "trials" VALUES(24,0,9,'COMPLETE','2026-12-29 11:46:32.245916','2026-12-29 11:46:32.293769');
INSERT INTO "trials" VALUES(25,1,9,'COMPLETE','2026-12-29 11:46:32.304376','2026-12-29 11:46:32.336591');
INSERT INTO "trials" VALUES(26,2,9,'COMPLETE','2026-12-29 11:46:32.341038','2026-12-29 11:46:32.366647');
INSERT INTO "trials" VALUES(27,3,9,'COMPLETE','2026-12-29 11:46:32.370259','2026-12-29 11:46:32.395468');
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