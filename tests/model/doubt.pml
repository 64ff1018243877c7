/*
 * Begun commits and doubts (lib/clog/doubt.c), for spin. There is one xid, the top of a tree with
 * one child. Client 0 begins it, logs it and commits it, and may die at any step. Client 1 aborts
 * it, truncates past it, or repeats the commit once it is in doubt. A checkpoint runs throughout,
 * and reaps. Each client has its own position in the table, so the search is left out.
 * Defining a NO_ macro removes one safeguard; check.sh tries each.
 */
mtype = { RUNNING, COMMITTED, ABORTED, FREE, BEGUN, ABORTING, DOUBT };

mtype top = RUNNING;
bool child_committed;
mtype word[2] = FREE;
bool tree[2];
bool coming_horizon;
bool truncated;

bool logged; /* the commit record is in the WAL */
bool dead;
chan death = [0] of { bit };

#ifdef NO_ABORT_ANNOUNCEMENT
#define abort_is_announced false
#else
#define abort_is_announced (word[1] == ABORTING)
#endif

#ifdef NO_COMING_HORIZON
#define truncation_is_coming false
#else
#define truncation_is_coming coming_horizon
#endif

#ifdef NO_STATUS_CHECK
#define may_commit true
#else
#define may_commit (top != ABORTED && !truncated)
#endif

inline withdraw(me)
{
    atomic { word[me] = FREE; tree[me] = false }
}

inline await_begun(owner)
{
    if
    :: word[owner] != BEGUN
    :: atomic { owner == 0 && dead && word[0] == BEGUN -> word[0] = DOUBT }
    fi
}

/* Leaves `clear` true if nothing is in doubt afterwards. */
inline list_doubts()
{
    atomic { clear = word[0] != DOUBT; flagged = tree[0] };
    if
    :: !clear && (top == ABORTED || (top == COMMITTED && !flagged)) ->
        atomic { clear = tree[0] == flagged; word[0] = (clear -> FREE : word[0]) }
    :: else
    fi
}

inline commit_tree(me)
{
    tree[me] = true;
#ifndef NO_FLAGGING_OF_OTHERS
    tree[0] = word[0] != FREE;
#endif
    atomic { assert(top != ABORTED && !truncated); top = COMMITTED };
    child_committed = true;
    tree[0] = tree[0] && me == 0;
    withdraw(me)
}

active proctype committer()
{
    {
        word[0] = BEGUN;
        if
        :: !abort_is_announced ->
            if
            :: !truncation_is_coming ->
                if
                :: may_commit -> logged = true; commit_tree(0)
                :: else
                fi
            :: else
            fi
        :: else
        fi;
        withdraw(0)
    } unless { atomic { death?_ -> dead = true } }
}

active proctype killer()
{
end:
    death!0
}

active proctype rival()
{
    bool clear, flagged;

    if
    :: word[1] = ABORTING;
        if
#ifndef NO_RIVAL_CHECK
        :: word[0] == BEGUN && !dead
        :: else ->
#else
        ::
#endif
            /* The engine aborts a dead client's commit only if the WAL lacks it. */
            atomic { top = (top == RUNNING && !(dead && logged) -> ABORTED : top) }
        fi;
        withdraw(1)
    :: coming_horizon = true;
        await_begun(0);
        list_doubts();
        atomic { truncated = clear; assert(!truncated || !logged || child_committed) }
    :: skip;
end:
        word[0] == DOUBT && logged;
        word[1] = BEGUN;
        commit_tree(1)
    fi
}

active proctype checkpointer()
{
    bool due, clear, flagged;

    due = logged;
    await_begun(0);
    await_begun(1);
    list_doubts();
    assert(!clear || !due || child_committed)
}
