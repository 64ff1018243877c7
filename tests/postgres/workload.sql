-- What agreement.sh has the server do.

CREATE TABLE members (xid bigint, parent bigint, top bigint);
CREATE UNLOGGED TABLE scratch (n int);

-- Opens `width` savepoints inside each other savepoint, down to `depth`, and records each one's xid.
CREATE FUNCTION branch(parent bigint, depth int, width int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    top bigint := txid_current();
    own bigint;
BEGIN
    FOR i IN 1..width LOOP
        BEGIN
            INSERT INTO scratch VALUES (i)
                RETURNING top + ((xmin::text::bigint - top) & 4294967295) INTO own;
            INSERT INTO members VALUES (own, parent, top);
            IF depth > 1 THEN
                PERFORM branch(own, depth - 1, width);
            END IF;
        EXCEPTION WHEN division_by_zero THEN
            RAISE;
        END;
    END LOOP;
END $$;

-- Transactions that commit or roll back, some with savepoints that are released or rolled back.
CREATE PROCEDURE churn(transactions int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..transactions LOOP
        PERFORM txid_current();
        FOR j IN 1..i % 4 LOOP
            BEGIN
                INSERT INTO scratch VALUES (i);
                PERFORM 1 / ((i + j) % 5);
            EXCEPTION WHEN division_by_zero THEN
                NULL;
            END;
        END LOOP;
        IF i % 7 = 0 THEN
            ROLLBACK;
        ELSE
            COMMIT;
        END IF;
    END LOOP;
END $$;
