-- Format 1. A change here needs a new format number and a tested migration. Times are UTC.

CREATE TABLE meta (format INTEGER NOT NULL, campaign VARCHAR NOT NULL);

CREATE TABLE versions (
    version INTEGER NOT NULL, saved_at TIMESTAMP NOT NULL, text VARCHAR NOT NULL,
    terms JSON NOT NULL -- the seed, the id, and a fingerprint of each file and of the model
);

CREATE TABLE runs (
    run INTEGER PRIMARY KEY, version INTEGER NOT NULL, started_at TIMESTAMP NOT NULL,
    state VARCHAR NOT NULL, reason VARCHAR NOT NULL,
    final_at DECIMAL(38, 9), -- what had been spent, if running again could achieve nothing
    detail JSON NOT NULL
);

CREATE TABLE progress (have JSON NOT NULL);
INSERT INTO progress VALUES ('[]');

CREATE TABLE orders (
    number INTEGER NOT NULL, order_id VARCHAR NOT NULL, round INTEGER NOT NULL, placed_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL, origin VARCHAR NOT NULL, kind VARCHAR NOT NULL, pool VARCHAR NOT NULL,
    task VARCHAR NOT NULL, -- records, candidates (records that count once labelled) or labels
    "group" VARCHAR, count BIGINT NOT NULL,
    state VARCHAR NOT NULL, -- open, delivered, refused, in_doubt or settled
    reserved DECIMAL(38, 9) NOT NULL, -- the worst case that is not yet charged; 0 unless open
    delivered BIGINT NOT NULL, paid BIGINT NOT NULL,
    kept BIGINT NOT NULL, surplus BIGINT NOT NULL, duplicate BIGINT NOT NULL, rejected BIGINT NOT NULL,
    cursor VARCHAR NOT NULL, next_cursor VARCHAR, ticket VARCHAR,
    tariff VARCHAR NOT NULL, bought_before BIGINT NOT NULL, resend_until TIMESTAMP, note VARCHAR NOT NULL
);

CREATE TABLE charges (
    charged_at TIMESTAMP NOT NULL, source VARCHAR NOT NULL, order_id VARCHAR, reason VARCHAR NOT NULL,
    amount DECIMAL(38, 9) NOT NULL
);

-- The records themselves are in rows_1, rows_2, ...: one table for each set of columns and types that has arrived.
CREATE TABLE deliveries (
    record BIGINT NOT NULL, "order" INTEGER NOT NULL,
    outcome TINYINT NOT NULL, -- a place in the list that the view `queries` gives
    nanos BIGINT NOT NULL
);

CREATE TABLE label_requests (record BIGINT NOT NULL, "order" INTEGER NOT NULL);

CREATE TABLE labels (
    record BIGINT NOT NULL, "order" INTEGER NOT NULL, label VARCHAR NOT NULL, confidence DOUBLE,
    accepted BOOLEAN NOT NULL, made_by VARCHAR NOT NULL
);

CREATE TABLE replies (order_id VARCHAR NOT NULL, raw BLOB NOT NULL);

CREATE TABLE events (
    happened_at TIMESTAMP NOT NULL, version INTEGER NOT NULL, source VARCHAR NOT NULL, "group" VARCHAR,
    event VARCHAR NOT NULL, message VARCHAR NOT NULL
);

CREATE TABLE trainings (
    training VARCHAR PRIMARY KEY, setting VARCHAR NOT NULL, round INTEGER NOT NULL, sizes JSON NOT NULL,
    scores JSON -- null while it is awaited
);

CREATE TABLE plans (
    plan INTEGER PRIMARY KEY, made_at TIMESTAMP NOT NULL, version INTEGER NOT NULL, goal VARCHAR NOT NULL,
    round INTEGER NOT NULL, verdict VARCHAR NOT NULL, done BOOLEAN NOT NULL, detail JSON NOT NULL
);

CREATE VIEW queries AS
SELECT record, order_id, round, source, kind,
    ['kept', 'surplus', 'duplicate', 'rejected', 'in_doubt'][outcome + 1] AS outcome,
    nanos::DECIMAL(19, 0) * 0.000000001 AS cost
FROM deliveries JOIN orders ON "order" = number;

CREATE VIEW scores AS
SELECT training, setting, round, sizes, score.*
FROM (
    SELECT *, unnest(from_json(scores, '[{"group": "VARCHAR", "value": "DOUBLE", "low": "DOUBLE", "high": "DOUBLE"}]')) AS score
    FROM trainings
);
