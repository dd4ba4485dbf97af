-- Most kernels of a contest are measured once, and such a run is current whenever it is ranked and on the mainline.
-- A board finds those runs in one pass, and searches only the other series for their latest run.

-- False only where the series has at most one run, counting every branch and withdrawn runs too. So it holds under any
-- mainline and at any instant. `db/importing/series.py` sets it.
ALTER TABLE series ADD repeated boolean NOT NULL DEFAULT false;

UPDATE series SET repeated = true WHERE id IN (SELECT series_id FROM series_runs GROUP BY series_id HAVING count(*) > 1);

CREATE INDEX series_repeated ON series (workload_id, protocol_id) WHERE repeated;
