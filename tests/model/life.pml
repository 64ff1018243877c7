/*
 * The life cycle of handles and regions, for spin: open, join, fork, close, death, unlink and
 * recovery. The steps follow lib/attach. A process may die between any two of them, which also
 * stands for exec and slru_abandon, and anyone may unlink anything in /dev/shm at any time.
 *
 * Three processes, each replaced when it ends, go on for ever. A process sees one of two /dev/shm,
 * or none, as after chroot or with SLRU_PRIVATE. The locks on the directory are not variables, since
 * they follow from the processes' states. A region that nobody maps is removed at once, as an orphan
 * may be, and its number is used again. To keep the search short, only process 0 can open the log
 * away from the first /dev/shm, and its children inherit its place.
 *
 * A region is outdated if another is written through before it is retired. The model asserts that:
 *   - a writable handle never has a region that is outdated or retired, nor a log marked clean;
 *   - a read-only handle never has an outdated region;
 *   - nobody is refused as long as there is one /dev/shm and nothing was unlinked.
 *
 * It leaves out the engine's memory, other releases and clients' records. Defining a NO_ macro
 * removes one safeguard; check.sh tries each.
 */
#define PROCESSES 3
#define REGIONS 3
#define NOWHERE 2 /* the place of a process without /dev/shm */

mtype = { ABSENT, RETIRING, UNNAMING, BUILDING, JOINED, IDLE, MARKING, LEAVING };

/* By process. */
mtype state[PROCESSES] = ABSENT;
bool writable[PROCESSES];
byte place[PROCESSES];
byte region[PROCESSES];  /* that it has mapped, or 0 */

/* By region, from 1. */
byte home[REGIONS + 1];
bool retired[REGIONS + 1];
bool readers_only[REGIONS + 1];
bool aside[REGIONS + 1];
bool outdated[REGIONS + 1];

byte name[NOWHERE + 1]; /* the region that the log's name leads to in each place, or 0 */
bool clean = true; /* what the control file says */
bool disturbed;
byte scratch; /* 0 between steps */

#define any(test) (test(0) || test(1) || test(2))
#define in_gate(p) (state[p] != ABSENT && state[p] != JOINED && state[p] != IDLE)
#define announced(p) (state[p] == JOINED || state[p] == MARKING || state[p] == LEAVING)
#define other_writer(p) (p != me && announced(p) && writable[p])
#define live_region (other_writer(0) -> region[0] : (other_writer(1) -> region[1] : region[2]))
#define reads(p, r) (p != me && announced(p) && !writable[p] && region[p] == r)
#define has_reader(r) (reads(0, r) || reads(1, r) || reads(2, r))
#define named name[place[me]]
#define mine region[me]

#ifndef NO_READER_CHECK
#define unretired_reader(p) (p != me && announced(p) && !writable[p] && region[p] != mine && \
                             !(aside[region[p]] && home[region[p]] == place[me]))
#else
#define unretired_reader(p) false
#endif

#ifndef NO_FORKED_LOCK
/* The real lock lasts at least this long. */
#define foreign_child(p) (state[p] == IDLE && !retired[region[p]] && home[region[p]] != place[me])
#else
#define foreign_child(p) false
#endif

#define all_retired (!any(unretired_reader) && !any(foreign_child))

#ifndef NO_NAME_CHECK
#define still_named (named == mine)
#else
#define still_named true
#endif

#ifndef NO_HEIR_CHECK
#define may_inherit (!writable[me] || all_retired)
#else
#define may_inherit true
#endif

#define mapped(r) (region[0] == r || region[1] == r || region[2] == r)

inline vanish()
{
    scratch = mine;
    state[me] = ABSENT; writable[me] = false; place[me] = 0; mine = 0;
    if
    :: scratch != 0 && !mapped(scratch) ->
        name[home[scratch]] = (name[home[scratch]] == scratch -> 0 : name[home[scratch]]);
        home[scratch] = 0; retired[scratch] = false; readers_only[scratch] = false;
        aside[scratch] = false; outdated[scratch] = false
    :: else
    fi;
    scratch = 0
}

inline refuse()
{
    assert(disturbed); vanish()
}

#define outdate(r) outdated[r] = outdated[r] || (mine != r && mapped(r) && !retired[r])

inline start_writing()
{
    outdate(1); outdate(2); outdate(3)
}

/* Nothing else about a retired region matters, so forgetting it saves states. */
inline retire(r)
{
    retired[r] = r != 0; outdated[r] = false; readers_only[r] = false
}

/* The second half of slru_invalidate_named. */
inline free_name()
{
#ifndef NO_SET_ASIDE
    aside[named] = named != 0 && has_reader(named);
#endif
    named = 0
}

/* slru_attach, up to the point where it has to build. */
inline attach()
{
    if
    :: any(other_writer) ->
        if
        :: named == live_region -> mine = named; state[me] = JOINED
        :: else -> refuse()
        fi
    :: !any(other_writer) ->
        if
        :: !writable[me] && named != 0 && readers_only[named] && !retired[named] && has_reader(named) ->
            mine = named; state[me] = JOINED
        :: else -> state[me] = RETIRING
        fi
    fi
}

/* slru_reattach. A child that is refused can only close, which does nothing. */
inline reattach()
{
    if
    :: (any(other_writer) -> live_region == mine :
           (!writable[me] && has_reader(mine)) || (still_named && may_inherit)) &&
       !retired[mine] && !(readers_only[mine] && writable[me]) ->
        state[me] = JOINED;
        if
        :: writable[me] -> start_writing()
        :: else
        fi
    :: else -> vanish()
    fi
}

/* slru_detach, up to the last checkpoint. */
inline detach()
{
    if
    :: retired[mine] ->
        aside[mine] = aside[mine] && (has_reader(mine) || home[mine] != place[me]);
        vanish()
    :: !retired[mine] && any(other_writer) -> vanish()
    :: !retired[mine] && !any(other_writer) && writable[me] ->
#ifndef NO_READERS_ONLY
        readers_only[mine] = true;
#endif
        state[me] = MARKING
    :: else -> state[me] = LEAVING
    fi
}

inline leave()
{
    if
    :: (named == mine || !writable[me]) && has_reader(mine)
    :: else ->
        retire(mine);
        if
        :: named == mine -> free_name()
        :: else
        fi
    fi;
    vanish()
}

inline fork_into(child)
{
    state[child] = IDLE;
    writable[child] = writable[me]; place[child] = place[me]; region[child] = mine
}

#define may_fork ((state[me] == JOINED || state[me] == IDLE) && home[mine] != NOWHERE)
#define first_absent (state[0] == ABSENT -> 0 : (state[1] == ABSENT -> 1 : 2))

proctype process(byte me)
{
end:
    do
    :: atomic { state[me] == ABSENT && me == first_absent && !any(in_gate) ->
            if :: writable[me] = true :: skip fi;
            if
            :: skip
            :: me == 0 -> place[me] = 1; disturbed = true
            :: me == 0 -> place[me] = NOWHERE; disturbed = true
            fi;
            attach() }
    :: d_step { state[me] == RETIRING ->
#ifndef NO_RETIRING
            retire(named);
#endif
            state[me] = UNNAMING }
    :: d_step { state[me] == UNNAMING ->
            free_name();
            if
            :: writable[me] && !all_retired -> refuse()
            :: else -> state[me] = BUILDING
            fi }
    :: d_step { state[me] == BUILDING ->
            mine = (!mapped(1) -> 1 : (!mapped(2) -> 2 : 3));
            home[mine] = place[me]; readers_only[mine] = !writable[me];
            named = (place[me] != NOWHERE -> mine : 0);
            if
            :: writable[me] -> clean = false; start_writing()
            :: else
            fi;
            state[me] = JOINED }

    /* A commit or a lookup. */
    :: d_step { state[me] == JOINED && writable[me] -> assert(!outdated[mine] && !retired[mine] && !clean) }
    :: d_step { state[me] == JOINED && !writable[me] -> assert(!outdated[mine]) }

    :: d_step { may_fork && state[first_absent] == ABSENT -> scratch = first_absent; fork_into(scratch); scratch = 0 }
    :: d_step { state[me] == IDLE && !any(in_gate) -> reattach() }

    :: d_step { state[me] == JOINED && !any(in_gate) -> detach() }
    /* After chroot a child is only refused more often, so that matters in closing alone. */
    :: d_step { state[me] == JOINED && !any(in_gate) -> place[me] = NOWHERE; disturbed = true; detach() }
    :: d_step { state[me] == MARKING -> clean = true; state[me] = LEAVING }
    :: d_step { state[me] == LEAVING -> leave() }
    :: d_step { state[me] != ABSENT -> vanish() }
    od
}

/* An administrator's rm, or systemd at a logout. */
proctype janitor()
{
end:
    do
    :: d_step { name[0] = 0; disturbed = true }
    :: d_step { name[1] = 0; disturbed = true }
    :: d_step { aside[1] = false; aside[2] = false; aside[3] = false; disturbed = true }
    od
}

init
{
    atomic { run process(0); run process(1); run process(2); run janitor() }
}
