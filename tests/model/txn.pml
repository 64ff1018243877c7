/*
 * Taking a snapshot (lib/txn/snapshot.c), and its race with oldest_needed (lib/txn/horizon.c).
 *
 * One client commits two transactions in turn, and another one, with the xids 0 to 2. A third
 * takes two snapshots, and may declare the older xids cold in between. A fourth finds the oldest
 * needed xid twice, truncates there, and aborts what seems to have no client. Each status has a word
 * of its own, and sets of xids are bit masks. Each NO_ switch removes one safeguard.
 */
#define NONE 7
#define BEFORE(xid) ((1 << (xid)) - 1)
#define FIRST(set, otherwise) \
    ((set) & 1 -> 0 : ((set) & 2 -> 1 : ((set) & 4 -> 2 : (otherwise))))

byte next_xid, committed, oldest_running, needed, cold_end, cold_changes, begun;
byte named[2] = NONE; /* by each committer's record */
byte bound = NONE;    /* in the taker's record */
bool marked;          /* the taker's bit */

/* For the assertions: a bit for each value that `committed` has had during the take. */
byte instants;
byte held_oldest = NONE;

proctype committer(byte me; byte count)
{
    byte xid;

    do
    :: count == 0 -> break
    :: else ->
#ifndef NO_NAME_BEFORE_XID
        /* Naming an xid and failing to get it only keeps that xid from being aborted for a while. */
        atomic { xid = next_xid; named[me] = xid; next_xid++ }
#else
        atomic { xid = next_xid; next_xid++ }
        named[me] = xid;
#endif
        begun = begun | 1 << xid;
#ifndef NO_COLD_COUNT
        if
        :: xid < cold_end -> cold_changes++
        :: else
        fi;
#endif
        atomic { committed = committed | 1 << xid; instants = (instants -> instants | 1 << committed : 0) }
        atomic { begun = begun & ~(1 << xid); named[me] = NONE; xid = 0; count-- }
    od
}

inline passes()
{
    again = true;
    do
    :: !again -> break
    :: else ->
        atomic {
#ifdef NO_NEXT_XID_AGAIN
            at = (fresh -> next_xid : next);
#else
            at = next_xid;
#endif
            running = running | BEFORE(at) & ~BEFORE(next);
            again = false; fresh = false; next = at
        }
        atomic { cold = (cold_changes == noted -> cold : 0) }
        do
        :: atomic { at <= cold -> at = 0; break }
        :: atomic { at > cold ->
            at--;
            assert(!(running & 1 << at) || at >= needed); /* it has not been truncated */
            again = again || running & committed & 1 << at;
            running = running & ~(committed & 1 << at) }
        od;
#ifdef NO_REPEAT
        again = false
#endif
    od
}

proctype taker(bool may_cool)
{
    byte takes, next, running, cold, noted, at, floor;
    bool again, fresh;

    do
    :: takes == 2 -> break
    :: else ->
        atomic { instants = 1 << committed; floor = oldest_running; fresh = true }
#ifndef NO_BOUND_FIRST
        bound = floor;
#endif
        marked = true;
#ifndef NO_SKIP_TO_OLDEST
        floor = oldest_running;
#endif
        atomic {
            running = running & ~BEFORE(floor);
            next = (next < floor -> floor : next);
            floor = 0
        }
        passes();
        if
        :: may_cool && takes == 0 && next > 1 ->
            cold_end = next - 1;
            noted = cold_changes;
            if
#ifndef NO_LOOK_FOR_BEGUN
            :: begun & BEFORE(cold_end)
            :: else ->
#else
            :: true ->
#endif
                fresh = true;
                passes();
                cold = cold_end
            fi
        :: true
        fi;
        atomic {
            assert(instants & 1 << (BEFORE(next) & ~running));
            held_oldest = FIRST(running, next);
            assert(needed <= held_oldest);
            bound = held_oldest; instants = 0
        }
        atomic { held_oldest = NONE; bound = NONE; takes++ }
    od
}

inline visit()
{
    atomic { found = bound != NONE; least = (bound < least -> bound : least) }
}

proctype vacuum()
{
    byte rounds, least, list;
    bool found;

    do
    :: rounds == 2 -> break
    :: else ->
        /* Its list is a snapshot, which the taker shows to be of one instant. */
        atomic { list = BEFORE(next_xid) & ~committed; least = FIRST(list, next_xid) }
#ifndef NO_PUBLISH_FIRST
        oldest_running = least;
#endif
        if
        :: marked ->
            visit();
            if
            :: !found ->
                marked = false;
#ifndef NO_SECOND_VISIT
                visit();
                atomic { marked = marked || found }
#endif
            :: else
            fi
        :: else
        fi;
        atomic {
            needed = (least > needed -> least : needed);
            assert(needed <= held_oldest);
            least = 0; found = false
        }
#if defined NO_PUBLISH_FIRST
        oldest_running = needed;
#endif
        list = list & ~(1 << named[0]);
        list = list & ~(1 << named[1]);
        atomic { assert((list & ~committed) == 0); list = 0; rounds++ } /* nobody has died */
    od
}

init
{
    /* All at once would take too many states, and the cold xids do not concern the horizon. */
    if
    :: atomic { run committer(0, 2); run committer(1, 1); run taker(true) }
    :: atomic { run committer(0, 1); run committer(1, 1); run taker(false); run vacuum() }
    fi
}
