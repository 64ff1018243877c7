/*
 * The marks of reservations (lib/clog/reserve.c), for spin. A bank may have one of its two slots
 * reserved. Two clients each reserve either slot and let it go, while an eviction questions slot 0.
 * A client that dies is one that takes no further step, and nobody here waits for another.
 * Defining a NO_ macro removes one safeguard; check.sh tries each.
 */
#define UNMARKED 0
#define WANTED 1
#define MARKED 2
#define QUESTIONED 3
#define state(value) (value % 4)

byte mark[2];
byte bits[2] = 2; /* by client: the slot whose bit its record has, or 2 */
byte reserved[2]; /* by slot: the clients that have been told so */

inline change_mark(slot, to)
{
    atomic {
        if
        :: mark[slot] == seen -> mark[slot] = seen - state(seen) + 4 + (to)
        :: else
        fi;
        seen = mark[slot];
        assert(reserved[slot] == 0 || state(seen) >= MARKED)
    }
}

#ifdef NO_QUESTION
#define next_lower UNMARKED
#else
#define next_lower (state(seen) == MARKED -> QUESTIONED : UNMARKED)
#endif

#ifdef NO_ANSWER
#define is_granted (state(seen) >= MARKED)
#else
#define is_granted (state(seen) == MARKED)
#endif

/* Leaves `seen` unmarked unless the slot is reserved. */
inline is_reserved(slot)
{
    seen = mark[slot];
    do
    :: state(seen) == UNMARKED -> break
    :: state(seen) == WANTED -> change_mark(slot, UNMARKED)
    :: state(seen) >= MARKED ->
        if
        :: bits[0] == slot -> break
        :: else ->
            if
            :: bits[1] == slot -> break
            :: else -> change_mark(slot, next_lower)
            fi
        fi
    od
}

proctype client(byte me; byte mine)
{
    byte seen, wish;

    bits[me] = mine;
    seen = mark[mine];
    do
    :: is_granted ->
        atomic { reserved[mine]++; assert(reserved[1 - mine] == 0 && state(mark[mine]) >= MARKED) };
        reserved[mine]--;
        break
    :: seen > 40 -> break /* two wishes can take each other away for ever */
#ifndef NO_WISH
    :: seen <= 40 && state(seen) == UNMARKED -> change_mark(mine, WANTED)
    :: seen <= 40 && state(seen) == WANTED ->
#else
    :: seen <= 40 && state(seen) <= WANTED ->
#endif
        wish = seen;
        is_reserved(1 - mine);
        if
        :: state(seen) == UNMARKED -> seen = wish; change_mark(mine, MARKED)
        :: else -> break
        fi
    :: seen <= 40 && state(seen) == QUESTIONED -> change_mark(mine, MARKED)
    od;
    bits[me] = 2
}

proctype evictor()
{
    byte seen;

    is_reserved(0)
}

init
{
    atomic {
        if
        :: mark[0] = MARKED
        :: skip
        fi;
        run client(0, 0);
        if
        :: run client(1, 0)
        :: run client(1, 1)
        fi;
        run evictor()
    }
}
