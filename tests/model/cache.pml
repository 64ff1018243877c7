/*
 * The cache's lock-free protocol, for spin: lookup, cold read, load, commit, eviction, page write,
 * checkpoint, death and reaping. The inlines follow the functions of lib/cache. A step has at most
 * one access that can race; private work, and reads that a held lock guards, ride along with it.
 *
 * There is one bank of two slots, and two pages of one status each. Client 0 commits page 0's;
 * page 1's stays in progress, so a word taken from the wrong page shows. Client 1 looks up,
 * checkpoints or evicts, and client 2 evicts. Any of them may be killed, between any two steps.
 *
 * Memory is sequentially consistent here, so the model says nothing about the weaker orders in the
 * code. It leaves out the hints (any slot may be tried), pins, slice writes, trees, the WAL,
 * syncs, the journal and truncation. Doubts, reservations and the summary have models of their own.
 * Defining a NO_ macro removes one safeguard; check.sh tries each.
 */
#define SLOTS 2
#define CLIENTS 3
#define NO_PAGE 2
#define NO_SLOT SLOTS
#define NOBODY CLIENTS
#define TORN 2 /* what a read finds in a file that is being written */

#define CHANGED 1
#define WRITING 2
#define SEALED 4

/* The region. Only client 0 changes a page, so the others' records would stay empty. */
byte page[SLOTS] = NO_PAGE;
byte sequence[SLOTS];
byte flags[SLOTS];
bool word[SLOTS];
byte held = NO_SLOT;
bool begun;
bool in_doubt;
byte watched[CLIENTS] = NO_PAGE;

/* Robust mutexes: each names its owner, and can be taken from a dead one. */
byte bank_lock = NOBODY;
byte io_lock[SLOTS] = NOBODY;

bool file[2];
bool torn[2];

bool dead[CLIENTS];
chan death[CLIENTS] = [0] of { bit };

/* What the engine knows. */
bool logged;    /* the commit record is in the WAL */
bool committed; /* the status has been set, so that any lookup may have seen it */

#define is_dirty(slot) ((flags[slot] & (CHANGED | WRITING)) != 0)
#define is_free(lock) (lock == NOBODY || dead[lock])
#define read_page(wanted) (torn[wanted] -> TORN : file[wanted])

/* A lookup may give the status as it was when it began, which is `due`, or as it is now. */
#define is_right(wanted) (wanted == 0 -> (copy == due || copy == committed) : copy == 0)

#ifdef NO_SEQUENCE_RECHECK
#define slot_is_unchanged true
#else
#define slot_is_unchanged (sequence[slot] == count)
#endif

#ifdef NO_WATCH
#define no_write_began(wanted) true
#else
#define no_write_began(wanted) (watched[me] == wanted)
#endif

#ifdef NO_SEAL
#define is_sealed(slot) false
#else
#define is_sealed(slot) ((flags[slot] & SEALED) != 0)
#endif

#ifdef NO_HOLDER_SCAN
#define is_held(slot) false
#else
#define is_held(slot) (held == slot)
#endif

/* Clearing what is no longer needed saves states. */
inline forget()
{
    watched[me] = NO_PAGE; slot = 0; count = 0; copy = 0; written = 0; due = false
}

inline pick_slot()
{
    if
    :: slot = 0
    :: slot = 1
    fi
}

/* ---- Banks -------------------------------------------------------------------------------- */

/* Repair is one step, since repeating it is harmless and a seal only sends others to the lock. */
inline lock_bank()
{
    is_free(bank_lock);
    bank_lock = me;
    flags[0] = flags[0] & ~SEALED;
    flags[1] = flags[1] & ~SEALED
}

#define slot_of(wanted) (page[0] == wanted -> 0 : (page[1] == wanted -> 1 : NO_SLOT))

inline bank_evict()
{
    if
    :: atomic { flags[slot] == 0 -> flags[slot] = SEALED };
        if
        :: is_held(slot) -> flags[slot] = flags[slot] | CHANGED
        :: else
        fi;
        if
        :: flags[slot] == SEALED -> page[slot] = NO_PAGE
        :: else
        fi;
        flags[slot] = flags[slot] & ~SEALED
    :: flags[slot] != 0
    fi
}

/* Under the bank lock: puts `copy` in the slot, unless its page cannot be evicted. */
inline bank_install(wanted)
{
    if
    :: page[slot] != NO_PAGE -> bank_evict()
    :: else
    fi;
    if
    :: atomic { page[slot] == NO_PAGE -> sequence[slot]++ };
        word[slot] = copy;
        flags[slot] = 0;
        page[slot] = wanted
    :: else
    fi
}

/* Installs a copy read from the file, if the page is still absent and the copy current. */
inline offer(wanted)
{
    atomic {
        lock_bank();
        if
        :: slot_of(wanted) == NO_SLOT && (wanted == 1 || no_write_began(wanted)) -> pick_slot()
        :: else -> slot = NO_SLOT
        fi
    };
    if
    :: slot != NO_SLOT -> assert(copy != TORN); bank_install(wanted)
    :: else
    fi
}

/* ---- Writing and reaping ------------------------------------------------------------------ */

/* Page 1 never changes, so only page 0 is watched, and only by clients 0 and 1. */
inline end_watch(client)
{
    watched[client] = (watched[client] == written -> NO_PAGE : watched[client])
}

inline write_slot()
{
    atomic { is_free(io_lock[slot]) -> io_lock[slot] = me };
    atomic { lock_bank() };
    if
    :: atomic { page[slot] == NO_PAGE -> flags[slot] = 0; bank_lock = NOBODY }
    :: atomic { page[slot] != NO_PAGE && !is_dirty(slot) -> bank_lock = NOBODY }
    :: else ->
#ifdef NO_WRITING_FLAG
        flags[slot] = 0;
#else
        flags[slot] = WRITING;
#endif
        atomic { written = page[slot]; end_watch(0) };
        atomic { end_watch(1) };
        atomic { copy = word[slot]; bank_lock = NOBODY };
        torn[written] = true;
        atomic { file[written] = copy; torn[written] = false; copy = 0; written = 0 };
        flags[slot] = flags[slot] & ~WRITING
    fi;
    io_lock[slot] = NOBODY
}

inline mark_held_slot()
{
    if
    :: atomic { held != NO_SLOT -> slot = held };
        atomic { flags[slot] = flags[slot] | CHANGED; slot = 0 }
    :: else
    fi
}

/* No lock keeps reapers apart here, which only adds interleavings. */
inline reap()
{
    dead[0] && (begun || held != NO_SLOT);
#ifndef NO_REAPER_MARK
    mark_held_slot();
#endif
    held = NO_SLOT;
    in_doubt = in_doubt || begun;
    begun = false
}

/* ---- Lookups: one that fails its check starts over, so one attempt stands for all ---------- */

inline slot_peek(wanted)
{
    atomic { due = committed; pick_slot(); count = sequence[slot] };
    if
    :: page[slot] == wanted ->
        copy = word[slot];
        atomic { assert(!slot_is_unchanged || is_right(wanted)); forget() }
    :: atomic { page[slot] != wanted -> forget() }
    fi
}

inline read_file()
{
    atomic { due = committed; watched[me] = 0 };
    if
    :: page[0] != 0 ->
        if
        :: page[1] != 0 ->
            copy = read_page(0);
            atomic { assert(!no_write_began(0) || is_right(0)); due = false };
            if
            :: copy != TORN -> offer(0); bank_lock = NOBODY
            :: else
            fi
        :: else
        fi
    :: else
    fi
}

/* ---- Changes ------------------------------------------------------------------------------ */

inline slot_try_hold()
{
    held = slot;
    if
    :: !is_sealed(slot) ->
        if
        :: page[slot] == 0 -> goto holding
        :: else
        fi
    :: else
    fi;
    held = NO_SLOT
}

inline cache_hold()
{
    atomic { lock_bank(); slot = slot_of(0) };
    do
    :: atomic { slot != NO_SLOT -> held = slot; bank_lock = NOBODY; watched[me] = NO_PAGE; copy = 0 }; break
    :: atomic { slot == NO_SLOT -> watched[me] = 0; bank_lock = NOBODY };
        copy = read_page(0);
        offer(0);
        slot = slot_of(0)
    od
}

inline commit()
{
    atomic { begun = true; logged = true; pick_slot() };
    slot_try_hold();
    cache_hold();
holding:
    atomic { assert(page[slot] == 0); word[slot] = true; committed = true };
#ifndef NO_DIRTY_MARK
    if
    :: (flags[slot] & CHANGED) == 0 -> flags[slot] = flags[slot] | CHANGED
    :: else
    fi;
#endif
    atomic { held = NO_SLOT; slot = 0 };
    begun = false
}

/* Makes room as a client that needs a buffer does, and loads the other page. */
inline evict()
{
    if
    :: reap()
    :: skip
    fi;
    if
    :: atomic { is_dirty(0) -> slot = 0 }; write_slot()
    :: atomic { is_dirty(1) -> slot = 1 }; write_slot()
    :: skip
    fi;
    offer(1);
    atomic { bank_lock = NOBODY; forget() }
}

/*
 * Without its wait for begun commits, a checkpoint must keep every status that was set. With it, it
 * must also keep every commit that was in the WAL, since redo will start later.
 */
inline checkpoint()
{
    if
    :: due = committed
    :: atomic { logged -> due = true };
        if
        :: !begun
        :: reap()
        fi;
#ifndef NO_DOUBT_CHECK
        if
        :: in_doubt && !committed -> due = false
        :: else
        fi
#endif
    fi;
#ifndef NO_CHECKPOINT_MARK
    mark_held_slot();
#endif
    if
    :: is_dirty(0) -> write_slot()
    :: else
    fi;
    if
    :: atomic { is_dirty(1) -> slot = 1 }; write_slot()
    :: !is_dirty(1)
    fi;
    atomic { assert(!due || file[0]); forget() }
}

/* ---- Processes ---------------------------------------------------------------------------- */

/* Finishing is made to look like death, which saves states. */
proctype client(byte me)
{
    byte slot, count, copy, written;
    bool due;

    {
        if
        :: me == 0 -> commit()
        :: me == 1 -> slot_peek(0)
        :: me == 1 -> slot_peek(1)
        :: me == 1 -> read_file()
        :: me == 1 -> checkpoint()
        :: me != 0 -> evict()
        fi
    } unless { atomic { death[me]?_ -> dead[me] = true; forget(); goto end } };
    atomic { dead[me] = true; forget() };
end:
    false
}

proctype killer()
{
end:
    do
    :: death[0]!0
    :: death[1]!0
    :: death[2]!0
    od
}

#define has_page(slot) (page[slot] == 0)
#define is_guarded(slot) (has_page(slot) && (is_dirty(slot) || held == slot))
#define is_outdated(slot) (has_page(slot) && word[slot] != committed)
#define is_stored (file[0] == committed && !torn[0])

/* At every instant page 0 is cached at most once and current, and is stored or cannot leave. */
proctype monitor()
{
end:
    atomic {
        (has_page(0) && has_page(1)) || is_outdated(0) || is_outdated(1) ||
        !(is_stored || is_guarded(0) || is_guarded(1)) -> assert(false)
    }
}

init
{
    atomic {
        if
        :: page[0] = 0
        :: skip
        fi;
        run monitor();
        run client(0);
        run client(1);
        run client(2);
        run killer()
    }
}
