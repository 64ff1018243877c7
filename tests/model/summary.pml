/*
 * The summary's lock-free protocol, for spin: a lookup against two keepers, which add digests, move
 * them and drop them, and may be killed between any two steps. It follows lib/clog/summary.[ch].
 *
 * A digest is two words, a header that names its page and a body. The ring has room for two, so
 * that the third overwrites the first. Pages 1 and 3 share an index entry, and page 2 has the other.
 * A body is its page's number, so one that is taken from another page, or is half written, shows.
 *
 * Memory is sequentially consistent here, so the model says nothing about the weaker orders in the
 * code. Defining a NO_ macro removes one safeguard; check.sh tries each.
 */
#define PLACES 2
#define KEEPERS 2
#define NOBODY KEEPERS
#define ADDITIONS 2 /* by each keeper */

/* Place 0 stays zero, for unused index entries to lead to. */
byte header[PLACES + 1];
byte body[PLACES + 1];
byte entry[2];
byte head;
byte tail;

byte lock = NOBODY;
bool dead[KEEPERS];
chan death[KEEPERS] = [0] of { bit };

#define place(count) (1 + (count) % PLACES)
#define entry_of(page) entry[(page) % 2]

#ifdef NO_TAIL_RECHECK
#define sighting_holds true
#else
#define sighting_holds (tail == seen)
#endif

inline pick_page()
{
    if
    :: page = 1
    :: page = 2
    :: page = 3
    fi
}

inline append(added)
{
    at = place(head);
#ifdef NO_INDEXING_LAST
    entry_of(added) = at;
#endif
    header[at] = added;
    body[at] = added;
    head++;
    entry_of(added) = at
}

/* A digest in use is moved to the head or dropped, as the policy pleases. */
inline advance_tail()
{
    atomic { at = place(tail); resident = header[at] };
    if
    :: entry_of(resident) == at ->
#ifndef NO_UNLINKING_FIRST
        entry_of(resident) = 0;
#endif
        tail++;
        if
        :: !moved -> moved = true; append(resident)
        :: skip
        fi
    :: else -> tail++
    fi
}

proctype keeper(byte me)
{
    byte page, at, resident, done;
    bool moved;

    {
        do
        :: atomic { done < ADDITIONS && (lock == NOBODY || dead[lock]) -> lock = me; pick_page() };
            do
            :: head - tail == PLACES -> advance_tail()
            :: else -> break
            od;
            entry_of(page) = 0;
            append(page);
            atomic { lock = NOBODY; done++; page = 0; at = 0; resident = 0; moved = false }
        :: done == ADDITIONS -> break
        od
    } unless { atomic { death[me]?_ -> dead[me] = true; page = 0; at = 0; resident = 0 } }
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
        assert(!sighting_holds || copy == page)
    :: else
    fi
}

proctype killer()
{
end:
    do
    :: death[0]!0
    :: death[1]!0
    od
}

#define is_between(at) ((head > tail && at == place(tail)) || head - tail == PLACES)
#define is_whole(at) (header[at] != 0 && body[at] == header[at])
#define is_sound(i) (entry[i] == 0 || (is_between(entry[i]) && is_whole(entry[i])))

/* At every instant the index leads only to whole digests, so a death leaves nothing to repair. */
proctype monitor()
{
end:
    atomic { !is_sound(0) || !is_sound(1) || head - tail > PLACES -> assert(false) }
}

init
{
    atomic {
        run monitor();
        run keeper(0);
        run keeper(1);
        run reader();
        run killer()
    }
}
