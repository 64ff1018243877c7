/*
 * The summary's protocol, for spin. It follows lib/cache/ring.[ch].
 *
 * A keeper adds digests and moves them. It stands for every holder of the ring's lock in turn, so it
 * may be killed between any two steps and then starts afresh. A changer loads page 1, which drops
 * its digest; the page is then changed and evicted again. A reader looks up any page.
 *
 * A digest is two words, a header that names its page and a body. The ring has room for two, so
 * that the third overwrites the first. Pages 1 and 3 share an index entry, and page 2 has the other.
 * A body gives its page and that page's version, so one that is taken from another page, is half
 * written or is outdated, shows.
 *
 * Memory is sequentially consistent here; tests/traced/orders.c checks the weaker orders in the
 * code. Defining a NO_ macro removes one safeguard; check.sh tries each.
 */
#define PLACES 2
#define ADDITIONS 3
#define CHANGING_PAGE 1

/* The first two places stay zero. */
#define VACANT 0
#define MOVING 1
#define FIRST 2

byte header[FIRST + PLACES];
byte body[FIRST + PLACES];
byte entry[2];
byte head;
byte tail;

byte version; /* of CHANGING_PAGE */
bool cached;  /* it has a slot */

bool bank_locked; /* of that page */
chan death = [0] of { bit };

#define place(count) (FIRST + (count) % PLACES)
#define entry_of(page) entry[(page) % 2]
#define contents(page) (page == CHANGING_PAGE -> page + 4 * version : page)

inline pick_page()
{
    if
    :: page = 1
    :: page = 2
    :: page = 3
    fi
}

inline write_at_head(added, value)
{
    at = place(head);
#ifdef NO_INDEXING_LAST
    entry_of(added) = at;
#endif
    header[at] = added;
    body[at] = value;
    head++
}

/* A digest in use is moved to the head or given up, as the policy pleases. */
inline advance()
{
    atomic {
        at = place(tail);
        resident = header[at];
        if
        :: entry_of(resident) == at && !moved ->
            moved = true;
            copy = body[at];
            entry_of(resident) = MOVING
        :: entry_of(resident) == at ->
#ifndef NO_UNLINKING_FIRST
            entry_of(resident) = VACANT;
#endif
            skip
        :: else
        fi
    };
    tail++;
    if
    :: copy != 0 ->
        write_at_head(resident, copy);
        atomic {
#ifndef NO_SWAP_AFTER_MOVE
            entry_of(resident) = (entry_of(resident) == MOVING -> at : entry_of(resident));
#else
            entry_of(resident) = at;
#endif
            copy = 0
        }
    :: else
    fi
}

proctype keeper()
{
    byte page, at, resident, copy, begun;
    bool moved;

    do
    :: atomic {
           begun < ADDITIONS ->
           begun++;
           if
           :: !bank_locked && !cached -> bank_locked = true; page = CHANGING_PAGE
           :: page = 2
           :: page = 3
           fi
       };
        {
            do
            :: head - tail == PLACES || (head > tail && !moved) -> advance()
            :: head - tail < PLACES -> break
            od;
            copy = contents(page);
            write_at_head(page, copy);
            entry_of(page) = at
        } unless { death?_ };
        atomic {
            bank_locked = bank_locked && page != CHANGING_PAGE;
            page = 0; at = 0; resident = 0; copy = 0; moved = false
        }
    :: begun == ADDITIONS -> break
    od
}

inline drop()
{
    do
    :: seen = tail;
        at = entry_of(CHANGING_PAGE);
        if
        :: at == VACANT -> break
#ifdef NO_DROP_OF_MOVING
        :: at == MOVING -> break
#endif
        :: else
        fi;
        found = header[at];
        if
#ifndef NO_RECHECK_IN_DROP
        :: tail != seen
#endif
        :: else ->
            if
            :: at != MOVING && found != CHANGING_PAGE -> break
            :: else ->
                atomic {
                    if
                    :: entry_of(CHANGING_PAGE) == at -> entry_of(CHANGING_PAGE) = VACANT; break
                    :: else
                    fi
                }
            fi
        fi
    od
}

/* Its death is no different from its being slow, until it has given the page a slot. */
proctype changer()
{
    byte seen, at, found;

    atomic { !bank_locked -> bank_locked = true };
#ifndef NO_DROP_BEFORE_SLOT
    drop();
    cached = true;
#else
    cached = true;
    drop();
#endif
    atomic { bank_locked = false; seen = 0; at = 0; found = 0 }
}

/* Whoever finds the page in its slot may change it. Later it is written and evicted. */
proctype committer()
{
end_change:
    atomic { cached -> version++ };
end_eviction:
    atomic { !bank_locked -> cached = false }
}

/* A lookup that fails its check starts over, so one attempt stands for all. */
proctype reader()
{
    byte page, seen, at, copy;

    atomic { pick_page(); seen = tail };
    at = entry_of(page);
    if
    :: header[at] == page ->
        copy = body[at];
        if
#ifndef NO_TAIL_RECHECK
        :: tail != seen
#endif
        :: else -> assert(copy == contents(page))
        fi
    :: else
    fi;
    atomic { page = 0; seen = 0; at = 0; copy = 0 }
}

proctype killer()
{
end:
    do
    :: death!0
    od
}

#define is_between(at) ((head > tail && at == place(tail)) || head - tail == PLACES)
#define is_current(at) (header[at] != 0 && body[at] == contents(header[at]))
#define is_sound(i) (entry[i] < FIRST || (is_between(entry[i]) && is_current(entry[i])))

/* At every instant the index leads only to current digests, so a death leaves nothing to repair. */
proctype monitor()
{
end:
    atomic { !is_sound(0) || !is_sound(1) || head - tail > PLACES -> assert(false) }
}

/* Since the monitor watches for outdated digests, the reader and the changer need not meet. */
init
{
    atomic {
        run monitor();
        run keeper();
        if
        :: run changer(); run committer()
        :: run reader()
        fi;
        run killer()
    }
}
