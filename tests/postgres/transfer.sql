-- For pgbench: a transfer whose halves are in different subtransactions, so that a tree which is
-- committed in part shows in the balances. Most commits are asynchronous, and a tenth roll back.
\set low random(1, 500)
\set high random(501, 1000)
\set amount random(1, 99)
\set dice random(1, 10)
BEGIN;
\if :dice > 3
SET LOCAL synchronous_commit = off;
\endif
UPDATE accounts SET balance = balance - :amount WHERE id = :low;
SAVEPOINT credit;
UPDATE accounts SET balance = balance + :amount WHERE id = :high;
SAVEPOINT mistake;
UPDATE accounts SET balance = balance + 1000000 WHERE id = :high;
ROLLBACK TO mistake;
INSERT INTO moves VALUES (:low, 0 - :amount), (:high, :amount);
\if :dice = 10
ROLLBACK;
\else
COMMIT;
\endif
