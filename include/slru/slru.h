/*
 * libslru: logs of 8 KiB pages, kept in segment files and cached in shared memory.
 *
 * This header has what every kind of log shares: configuration, errors, clients, checkpoints, logs
 * of plain pages, the background writer and statistics. <slru/clog.h> adds the commit log and
 * <slru/subtrans.h> the subtransaction log. Most engines start from <slru/txn.h>.
 */
#ifndef SLRU_SLRU_H
#define SLRU_SLRU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define SLRU_API __attribute__((visibility("default")))
#else
#define SLRU_API
#endif

/* ---- Rules for every function -------------------------------------------------------------- */

/*
 * Results. A function that returns int gives a negative slru_code when it fails: see slru_strerror.
 * The details are in the slru_error passed to it, which may be NULL, or, if it takes a client, in
 * slru_client_error.
 *
 * Besides the errors that it lists, any call that takes a client can fail with SLRU_EINVAL (a NULL
 * argument, the wrong kind of log, a client inherited over fork or left from a closed log or an
 * ended thread, a call that the WAL hook may not make) and with SLRU_ESTALE. Any that changes the
 * log can fail with SLRU_EREADONLY.
 *
 * Threads. A function that takes an slru_log may be called from any thread. An slru_client and an
 * slru_writer belong to the thread that opened them and end with it, unless the log was opened with
 * SLRU_MOVABLE_CLIENTS or SLRU_PRIVATE. Any thread may close one that is not in use. No function is
 * a cancellation point, except slru_writer_run.
 *
 * Blocking. No wait for another thread or process lasts longer than timeout_ms; it then ends in
 * SLRU_EBUSY, and the call can be repeated. File I/O and hooks take what they take.
 *
 * Eviction. A change or an extension that finds no clean buffer writes another page first, and may
 * call the WAL hook for it. In the native format, a page that a checkpoint has covered goes through
 * the journal, so that write can also wait for another one, and sync. slru_writer_start and
 * slru_clog_reserve keep this out of a commit.
 *
 * Stack. Leave a call 96 KiB, besides what the hooks and the I/O table use.
 */

/* ---- Version and handles ------------------------------------------------------------------- */

#define SLRU_VERSION "1.2.0"

/* The version of the library in use; SLRU_VERSION is that of the headers. Never fails or blocks. */
SLRU_API const char *slru_version(void);

typedef struct slru_log slru_log;
typedef struct slru_client slru_client;
typedef struct slru_writer slru_writer;

/* ---- Limits ------------------------------------------------------------------------------- */

#define SLRU_PAGE_BYTES 8192u
#define SLRU_BUFFERS_MIN 4u
#define SLRU_BUFFERS_MAX 131072u
#define SLRU_CLIENTS_MAX 65536u
#define SLRU_CLIENTS_PER_THREAD_MAX 1024u             /* a thread can open at least so many */
#define SLRU_EXTEND_PAGES_MAX 65536u                  /* in one call: 2^31 xids of a commit log */
#define SLRU_PAGE_MAX (UINT64_C(1) << 60)             /* the last page of a log of plain pages */
#define SLRU_XID_MAX (UINT64_MAX - UINT64_C(0x10000)) /* the last xid */

/* ---- Errors ------------------------------------------------------------------------------- */

typedef enum slru_code {
    SLRU_OK = 0,
    SLRU_EINVAL = -1,        /* a bad argument or setting, or a call out of turn */
    SLRU_ETRUNCATED = -2,    /* older than the truncation horizon */
    SLRU_EUNASSIGNED = -3,   /* past the last extended page */
    SLRU_ECONFLICT = -4,     /* already has another final value */
    SLRU_ECORRUPT = -5,      /* a file is missing, short, damaged or outdated */
    SLRU_EIO = -6,           /* a system call or the I/O table failed */
    SLRU_EBUSY = -7,         /* someone else is in the way; try again */
    SLRU_EINDOUBT = -8,      /* a commit was begun and never finished */
    SLRU_ENEEDRECOVERY = -9, /* the log was not closed cleanly */
    SLRU_ESTALE = -10,       /* this handle's cache was replaced; close it and open the log again */
    SLRU_ENOMEM = -11,       /* no memory, or no room for the shared region */
    SLRU_ENOTFOUND = -12,    /* no such directory, or no log in it */
    SLRU_EFORMAT = -13,      /* not a log, another kind of log, or a newer format */
    SLRU_EREGION = -14,      /* the shared region is out of reach, untrusted or incompatible */
    SLRU_EREADONLY = -15,    /* the handle was opened with SLRU_READ_ONLY */
    SLRU_ELIMIT = -16,       /* beyond a documented limit */
    SLRU_EWAL = -17,         /* the WAL hook failed, or is needed and missing */
    SLRU_EUNCACHED = -18     /* the answer would need I/O or a wait */
} slru_code;

/* What went wrong and what to do. The size is fixed for good, so it needs no initialisation. */
typedef struct slru_error {
    int32_t code;         /* an slru_code */
    int32_t system_errno; /* or 0 */
    uint64_t offset;      /* in `file` */
    uint64_t first;       /* the xids (in a log of plain pages, the pages) that cannot be read, */
    uint64_t last;        /* inclusive; both 0 if the error is not about a range */
    char file[64];        /* a name inside the log's directory, or empty */
    char message[512];    /* one line, free of control characters */
    uint64_t reserved[20];
} slru_error;

/* A short constant description of a code. Never NULL; never blocks. */
SLRU_API const char *slru_strerror(int code);

/* ---- File access -------------------------------------------------------------------------- */

typedef enum slru_io_mode {
    SLRU_IO_READ = 0,  /* an existing file, for reading */
    SLRU_IO_WRITE = 1, /* an existing file, for writing and syncing */
    SLRU_IO_CREATE = 2 /* the same, creating it empty if it is absent */
} slru_io_mode;

/*
 * Everything that the library does to a log's files. Wherever the table keeps them, the log's
 * directory must exist on this machine, since its locks are how processes find each other. Start
 * from SLRU_IO_INIT: a NULL member means the default. A copy of slru_io_default() does as well,
 * but its `size` leaves out the members after `sync_directory`.
 *
 * Each function fails with a negative errno. `directory` is a descriptor of the log's directory and
 * `name` a file in it; `file` is what `open` returned, any number from 0 up. Short transfers and
 * -EINTR are continued by the library; a read of 0 bytes is the end of the file. A read that fails
 * with -EIO is repeated a sector at a time, and a sector that fails again counts as damaged. The
 * functions are called from many threads at once and must not call the library. A forked child uses
 * and closes the files that it inherits.
 *
 * Accept any name: besides its segments, a native log has a control file with a draft and a spare,
 * a journal and receipts. slru_backup also passes the directory of the copy.
 */
typedef struct slru_io {
    uint32_t size; /* sizeof(slru_io) */
    void *context;
    int (*open)(void *context, int directory, const char *name, slru_io_mode mode);
    int (*close)(void *context, int file);
    int64_t (*read)(void *context, int file, void *buffer, size_t bytes, uint64_t offset);
    int64_t (*write)(void *context, int file, const void *buffer, size_t bytes, uint64_t offset);
    int64_t (*length)(void *context, int file);
    int (*resize)(void *context, int file, uint64_t bytes);
    int (*sync)(void *context, int file); /* makes contents and length durable, not the name */
    int (*rename)(void *context, int directory, const char *from, const char *to); /* atomic */
    int (*remove)(void *context, int directory, const char *name);

    /* Calls `visit` with every name but "." and "..", in any order. */
    int (*list)(void *context, int directory, void (*visit)(void *state, const char *name),
                void *state);
    int (*sync_directory)(void *context, int directory); /* makes the names durable */

    /*
     * Called by the next checkpoint after a process has died in a sync, with which it may have
     * taken a report of lost data. Returns 0 only if no write-back of the log's files has failed
     * since the descriptor `directory` was opened, and -ENOSYS if it cannot tell. Unless it returns
     * 0, checkpoints fail until recovery. The default is syncfs, from Linux 5.8 on and for the file
     * systems that report errors there. It counts only while `open`, `sync` and `sync_directory`
     * are the defaults too; a table that merely wraps those wraps this as well.
     */
    int (*sync_file_system)(void *context, int directory);
} slru_io;

/* The table of POSIX calls, for wrapping. Its functions ignore their context. Never fails. */
SLRU_API const slru_io *slru_io_default(void);

/* ---- Configuration ------------------------------------------------------------------------ */

enum {
    /* Create the log, and its directory, if absent. */
    SLRU_CREATE = 1,

    /*
     * The first process in starts recovery, and later ones join it. A log that was not closed
     * cleanly opens for writing only with this flag.
     */
    SLRU_RECOVER = 2,

    /* Look up only, and never change a file. It excludes both of the above. */
    SLRU_READ_ONLY = 4,

    /*
     * Never sync, and start empty, at oldest_xid and next_xid, whenever the first process comes in.
     * Not for a commit log. A directory that shows signs of another kind of log is refused.
     */
    SLRU_TEMPORARY = 8,

    /*
     * Always be the first process in: wait timeout_ms for other writable handles to go, and then
     * fail with SLRU_EBUSY. Others may join later. An engine should start with it: one that was
     * just killed has the log open for some milliseconds more, and its successor would join that
     * cache instead of recovering.
     */
    SLRU_EXCLUSIVE = 16,

    /*
     * This handle's clients may be used and closed by any thread, one at a time. They last until
     * they are closed or their process ends.
     */
    SLRU_MOVABLE_CLIENTS = 32,

    /*
     * For an engine that is one process: both of the above, with the cache in the process's own
     * memory. It needs neither /dev/shm nor /proc, and nobody can join, not even a forked child. It
     * excludes slru_config.memory. With SLRU_READ_ONLY, it keeps writers out until it is closed.
     */
    SLRU_PRIVATE = 64,

    /*
     * Never sync, so that the log survives a kill but not a power cut. The first process in decides
     * for all. If it gave the flag, a writable handle without it is refused; if not, the flag has
     * no effect. Run sync(1) before relying on a log that was written this way.
     */
    SLRU_NO_SYNC = 128,

    /*
     * The range comes later, from slru_set_range, so oldest_xid and next_xid must be 0. For a
     * temporary log or PostgreSQL's format. The first process in decides for all.
     */
    SLRU_DEFER_RANGE = 256,

    /*
     * Missing or short segments before the newest stop neither a checkpoint nor the end of
     * recovery; lookups and changes in them still fail. In PostgreSQL's format, those before the
     * oldest file count as truncated, so that redo passes over those removed after its checkpoint.
     * The first process in decides for all.
     */
    SLRU_ALLOW_GAPS = 512,

    /*
     * This process is the server that postmaster.pid names, so that file does not keep it out.
     * Anyone else can only read, until that file is gone or the server's shared memory shows that
     * all its processes are. Such a reader sees each page as it was when read, and the files lag
     * behind the server's memory.
     */
    SLRU_POSTMASTER = 1024
};

/* Turns pinned_pages, summary_bytes or timeout_ms off, since zero means the default. */
#define SLRU_NONE UINT32_MAX

typedef enum slru_kind {
    SLRU_KIND_CLOG = 0,     /* two status bits per xid: <slru/clog.h> */
    SLRU_KIND_SUBTRANS = 1, /* a parent per xid: <slru/subtrans.h> */
    SLRU_KIND_PAGES = 2     /* plain pages, in the native format only */
} slru_kind;

typedef enum slru_format {
    SLRU_FORMAT_NATIVE = 0,  /* checksummed, with a control file */
    SLRU_FORMAT_POSTGRES = 1 /* byte for byte what PostgreSQL keeps in pg_xact and pg_subtrans */
} slru_format;

typedef enum slru_lock_policy {
    SLRU_LOCK_ADAPTIVE = 0, /* spin for a time that each lock learns, then sleep */
    SLRU_LOCK_SLEEP = 1,
    SLRU_LOCK_SPIN = 2 /* wastes oversubscribed processors */
} slru_lock_policy;

/*
 * Start from SLRU_CONFIG_INIT; zero means the default. The library copies what it needs, the
 * directory name and the I/O table included. Settings marked "shared" are fixed by the first
 * process to open the log for writing, and later ones adopt them.
 */
typedef struct slru_config {
    uint32_t size;  /* sizeof(slru_config) */
    uint32_t flags; /* SLRU_CREATE and the others above */
    const char *directory;
    slru_kind kind; /* read by slru_plan; each open function implies its own */
    slru_format format;

    /*
     * Where a new log starts (default: xid 1, xid 3 in PostgreSQL's format, or page 0), or the live
     * range [oldest_xid, next_xid) of an existing PostgreSQL directory (default: inferred from the
     * files). An existing native log knows its own range. For plain pages these are page numbers.
     */
    uint64_t oldest_xid;
    uint64_t next_xid;

    uint64_t shared_buffers; /* the engine's buffer pool in bytes; default 128 MiB */

    /*
     * Shared. Memory that answers for pages that are not cached, at most 2 GiB; plain pages have
     * none. The default is 11.5 KiB a buffer, or 8 KiB if there are only four or `buffers` is set.
     * With shared_buffers above 256 MiB it is at least 1/1024 of that, up to 16 MiB. It shrinks to
     * fit memory_size. SLRU_NONE, or a size below 64, turns the summary off.
     */
    uint64_t summary_bytes;

    uint32_t buffers; /* shared; cached pages; default shared_buffers / 4 MiB, within 4..32 */

    /*
     * Shared. Groups of buffers with a lock each; by default one for about 8 buffers. A miss scans
     * one bank, so keep them small.
     */
    uint32_t banks;

    /*
     * Shared. The newest pages, which are never evicted; by default a quarter of the buffers, at
     * most 16. Each bank must keep a buffer that is not pinned. SLRU_NONE pins none.
     */
    uint32_t pinned_pages;

    uint32_t max_clients; /* shared; over all processes, the writer apart; default 128 */

    uint32_t timeout_ms; /* the longest wait for others; default 10,000; SLRU_NONE waits for ever */
    slru_lock_policy lock_policy; /* for bank locks */

    /*
     * Files kept open for lookups; default 128, at most 4,096. They are closed if the process runs
     * out of descriptors. One that another process has truncated away takes up space until it is
     * closed.
     */
    uint32_t cached_files;

    uint32_t reserved; /* zero */

    /*
     * Shared memory that the engine owns, instead of an object in /dev/shm: aligned to 64 bytes and
     * at least slru_layout.bytes long. Each process passes its own mapping, at any address. It
     * stays mapped until the log is closed, and must not serve another directory while any handle,
     * even a read-only one, is open on it.
     */
    void *memory;
    size_t memory_size;

    const slru_io *io; /* see slru_io_default */

    /*
     * Makes the engine's WAL durable up to `lsn`; returns 0, or else an errno of either sign. It is
     * called before a page with that LSN is written: by a checkpoint, by the background writer, or
     * by a change that needs a buffer, and never by a lookup. It must not take a lock that is held
     * around calls to the library. It may call slru_wal_flushed, read statistics, and look up
     * through another client than the one that is waiting for it. It must not change, open or
     * close a log, or open a client. Those calls fail with SLRU_EINVAL, except that a change to a
     * cached page may go unnoticed.
     */
    int (*wal_flush)(void *wal_context, uint64_t lsn);
    void *wal_context;

    /* Told of each error of the background writer, on the writer's thread. */
    void (*log_hook)(void *log_context, const slru_error *error);
    void *log_context;

    /*
     * For a durable native log: what slru_stats said after the checkpoint at which redo starts, or
     * 0 if unknown. A log that is absent or older is SLRU_ECORRUPT, whatever SLRU_CREATE says.
     */
    uint64_t checkpoint_number;
} slru_config;

/* clang-format off */
#ifdef __cplusplus
#define SLRU_SIZED_INIT(type) ([] { type value_{}; value_.size = sizeof value_; return value_; }())
#else
#define SLRU_SIZED_INIT(type) {.size = sizeof(type)}
#endif
/* clang-format on */
#define SLRU_CONFIG_INIT SLRU_SIZED_INIT(slru_config)
#define SLRU_IO_INIT SLRU_SIZED_INIT(slru_io)

/* The sizes that a configuration comes to. Fixed in size, so it needs no initialisation. */
typedef struct slru_layout {
    uint32_t buffers;
    uint32_t banks;
    uint32_t pinned_pages;
    uint32_t max_clients;
    uint64_t summary_bytes;
    uint64_t bytes; /* the whole shared region */
    uint64_t reserved[12];
} slru_layout;

/*
 * Checks a configuration and works out its sizes. Opens nothing, needs no directory and never
 * blocks.
 * Errors: SLRU_EINVAL, naming the field.
 */
SLRU_API int slru_plan(const slru_config *config, slru_layout *layout, slru_error *error);

/* ---- Logs and clients --------------------------------------------------------------------- */

/*
 * Opens the log of plain pages in config->directory. Processes share one cache by opening the same
 * directory, or by inheriting the log over fork and opening a client of their own. Waits for other
 * processes that are opening or closing the log. The first writable open of a log in native format
 * 1 upgrades it, which reads every live page; libslru 1.0 then refuses it. On failure *log is NULL.
 * Errors: SLRU_EINVAL (a setting is wrong, or disagrees with the open log about SLRU_TEMPORARY or
 * SLRU_NO_SYNC), SLRU_EREGION (another handle's cache is private, out of reach, untrusted, in
 * another PID namespace, or laid out for another release or ABI), SLRU_EBUSY (also for writing
 * under a running PostgreSQL server, or beside an earlier cache whose users cannot be told to drop
 * it), SLRU_ENOTFOUND, SLRU_EFORMAT, SLRU_ENEEDRECOVERY, SLRU_ECORRUPT, SLRU_ENOMEM, SLRU_ELIMIT,
 * SLRU_EIO.
 */
SLRU_API int slru_pages_open(const slru_config *config, slru_log **log, slru_error *error);

/*
 * Frees the handle, whatever the result, after stopping its writer thread. The last process out
 * checkpoints, and marks the log clean if that succeeded and recovery has ended. No other thread
 * may be inside a call on the log; clients and writers left open can only be closed. NULL is
 * ignored. Errors: those of slru_checkpoint, which to call first if the message is wanted.
 * From the WAL hook or this log's log hook, it fails with SLRU_EINVAL and frees nothing.
 */
SLRU_API int slru_close(slru_log *log);

/*
 * Frees the handle as a crash would: it writes nothing, calls no hook, and never marks the log
 * clean. It does not touch the engine's `memory`, which may be gone already. Commits that its
 * clients have begun are in doubt for the handles that remain. It waits only for the writer thread
 * to finish its page, and does nothing if called from a hook. Otherwise it is like slru_close.
 */
SLRU_API void slru_abandon(slru_log *log);

/*
 * Opens the calling thread's access to the log. If the thread or its process ends, the others reap
 * the client, and it can only be closed. No other thread may be inside a call on it at that moment,
 * a misuse that is not caught. SLRU_MOVABLE_CLIENTS unties it from the thread.
 *
 * A forked child inherits the log but no client. Its first call also joins the log, and waits as
 * opening does. If the parent has died, as a daemon's does, the child must find the cache in
 * /dev/shm, so make that call before any chroot.
 * Errors: SLRU_ELIMIT (beyond max_clients), SLRU_ESTALE (also in a child, if the log was closed or
 * reopened since the fork, or it cannot show otherwise), SLRU_EREGION (a child is in another PID
 * namespace, or has inherited a private log), SLRU_ENOMEM, SLRU_EBUSY, SLRU_EIO, SLRU_EINVAL.
 */
SLRU_API int slru_client_open(slru_log *log, slru_client **client);

/* The same, and says in `error` why it failed. */
SLRU_API int slru_client_open_with_error(slru_log *log, slru_client **client, slru_error *error);

/*
 * Frees a client, from any thread, before or after the log is closed. A commit that it has begun is
 * then in doubt. Never blocks. NULL is ignored.
 */
SLRU_API void slru_client_close(slru_client *client);

/* The client's latest failure, which successful calls leave in place. Never blocks. */
SLRU_API const slru_error *slru_client_error(const slru_client *client);

/*
 * Gives a log that was opened with SLRU_DEFER_RANGE its live range, once, from any process. Until
 * then it has no pages and cannot be extended. The arguments are as in slru_config, zero included.
 * A temporary log gets zeroed pages for the whole range. In recovery, `next_xid` is that of the
 * checkpoint where redo starts, and what the files say of xids from there on is erased. Waits for a
 * checkpoint or a backup, and for I/O.
 * Errors: SLRU_EINVAL (the log has its range, or the arguments are none), SLRU_ECORRUPT and
 * SLRU_ENOTFOUND (the last page is absent; nothing has changed), and those of extension. After the
 * latter, or if the caller dies, repeat the call with the same arguments before changing the log;
 * other arguments get SLRU_EINVAL.
 */
SLRU_API int slru_set_range(slru_client *client, uint64_t oldest_xid, uint64_t next_xid);

/*
 * Makes durable every change that any process made before the call. Waits for commits that were
 * begun before it, for another checkpoint or truncation, and for I/O.
 * Errors: SLRU_EINDOUBT, SLRU_EWAL, SLRU_EBUSY, SLRU_ECORRUPT (a live segment is gone), SLRU_EINVAL
 * (this client, or one that ends with this thread, has a commit begun), SLRU_EIO. A failed write
 * can be retried. After a failed sync of any of the log's files, by any call, every checkpoint and
 * truncation in every process fails until the log is recovered.
 */
SLRU_API int slru_checkpoint(slru_client *client);

/*
 * Checkpoints, and makes a verified, durable copy of the log in `directory`, which is empty or
 * absent. The copy has all that was set before the call, and perhaps later changes. It is in the
 * log's format, is written through the handle's I/O table, and opens with SLRU_RECOVER. Lookups,
 * changes and checkpoints go on meanwhile. Truncation, the end of recovery and other backups wait
 * until the call returns or its caller dies, and it waits for them. It needs a writable handle, and
 * under SLRU_NO_SYNC the copy is not synced either.
 * Errors: those of slru_checkpoint, SLRU_ECORRUPT (a live page is damaged, or the copy reads back
 * wrong), SLRU_EINVAL (the directory is not empty, or the log is temporary), SLRU_ENOTFOUND (a part
 * of the path is no directory), SLRU_ENOMEM. An error leaves none of the copy's files behind. A
 * kill leaves a partial copy, which in the native format lacks its control file and cannot be
 * opened.
 */
SLRU_API int slru_backup(slru_client *client, const char *directory);

/*
 * Tells every process that the WAL is durable up to `lsn`, which saves calls of the hook and lets a
 * process without one write those pages. Never blocks; may be called from the hook.
 */
SLRU_API void slru_wal_flushed(slru_log *log, uint64_t lsn);

/* ---- Plain pages -------------------------------------------------------------------------- */

/*
 * Adds zeroed pages up to and including `page`; repeating it is harmless. Takes a bank lock for
 * each, and does I/O only for an eviction.
 * Errors: SLRU_ELIMIT (more than SLRU_EXTEND_PAGES_MAX pages ahead), SLRU_EIO, SLRU_EWAL,
 * SLRU_ECORRUPT, SLRU_EBUSY.
 */
SLRU_API int slru_pages_extend(slru_client *client, uint64_t page);

/*
 * Copies out a range that lies inside one page of SLRU_PAGE_BYTES, never showing part of a write.
 * Reads the file if the page is not cached.
 * Errors: SLRU_ETRUNCATED, SLRU_EUNASSIGNED, SLRU_ECORRUPT, SLRU_EIO, SLRU_EBUSY.
 */
SLRU_API int slru_pages_read(slru_client *client, uint64_t page, uint32_t offset, void *buffer,
                             size_t bytes);

/*
 * Changes a range of one page, wholly or not at all even if the process is killed. The page reaches
 * its file only once the WAL is flushed to `lsn` (0: it is already). Takes a bank lock, and if the
 * page is not cached, reads it and may evict another.
 * Errors: those of slru_pages_read, and SLRU_EWAL.
 */
SLRU_API int slru_pages_write(slru_client *client, uint64_t page, uint32_t offset,
                              const void *buffer, size_t bytes, uint64_t lsn);

/*
 * Replaces the 64-bit word at `offset`, a multiple of 8, with `desired` if it equals *expected, and
 * returns 1. Otherwise changes nothing, stores the word in *expected and returns 0. The word is in
 * the machine's byte order. On a cached page it takes no lock, so a read of several words may see a
 * later swap and miss an earlier one. In every other way it is like slru_pages_write, with which it
 * can be mixed. Redo below the horizon returns 1 and does nothing.
 */
SLRU_API int slru_pages_compare_swap(slru_client *client, uint64_t page, uint32_t offset,
                                     uint64_t *expected, uint64_t desired, uint64_t lsn);

/*
 * Durably gives up the pages before `oldest_page`, and removes the segments that hold nothing else.
 * The horizon never moves back. Waits for a checkpoint, a backup or another truncation, and for
 * I/O.
 * Errors: SLRU_EUNASSIGNED, SLRU_EIO (also after a failed sync), SLRU_EBUSY.
 */
SLRU_API int slru_pages_truncate(slru_client *client, uint64_t oldest_page);

/*
 * Ends recovery: the log now ends just before `next_page`, and all of it is durable. No other
 * client may be changing the log. Blocks like a checkpoint and a truncation, and can be repeated if
 * it fails.
 * Errors: those of slru_checkpoint and slru_pages_extend, and SLRU_EINVAL outside recovery or below
 * the horizon.
 */
SLRU_API int slru_pages_end_recovery(slru_client *client, uint64_t next_page);

/* ---- The background writer ---------------------------------------------------------------- */

/*
 * The writer cleans dirty pages before their buffers are needed, and reaps dead clients. While it
 * keeps up, transactions are spared the writes, syncs and WAL flushes of evictions. A process
 * without a WAL hook needs it if others pass LSNs: its evictions could otherwise fail with
 * SLRU_EWAL. Durability does not depend on it.
 *
 * A log has one at a time; starting a second fails with SLRU_EBUSY, and a dead one can be replaced
 * at once. Its errors go to the log hook and the statistics, and it tries again after a pause that
 * grows from 20 ms to 5 s. The three ways to start it also fail with SLRU_EREADONLY, and as
 * slru_client_open does.
 */

/* Runs the writer in a new thread, with all signals blocked. Waits until it is running. */
SLRU_API int slru_writer_start(slru_log *log);

/* Ends this process's writer thread, if there is one, waiting for the page that it is writing. */
SLRU_API int slru_writer_stop(slru_log *log);

/*
 * Runs the writer in the calling thread, and returns 0 once `stop_descriptor` is readable or hung
 * up: a pipe whose other end only the owner holds, a pidfd, a signalfd. It reads nothing from it.
 * Errors: also SLRU_EINVAL for a descriptor that cannot be waited on.
 */
SLRU_API int slru_writer_run(slru_log *log, int stop_descriptor);

/* Becomes the writer, for an event loop that calls slru_writer_step. */
SLRU_API int slru_writer_open(slru_log *log, slru_writer **writer);

/* The descriptor that becomes readable when there is work. The writer owns it. Never blocks. */
SLRU_API int slru_writer_descriptor(const slru_writer *writer);

/*
 * Cleans at most one buffer, and blocks as an eviction does: for the WAL hook, the write, and
 * perhaps the journal and its syncs. Call it again when the descriptor is readable or after
 * *timeout_ms, which is set even on failure and is 0 while there is more to do.
 * Errors: SLRU_EIO, SLRU_EWAL, SLRU_ECORRUPT, SLRU_EBUSY.
 */
SLRU_API int slru_writer_step(slru_writer *writer, int *timeout_ms);

/* Gives up being the writer. Never blocks. NULL is ignored. */
SLRU_API void slru_writer_close(slru_writer *writer);

/* ---- Statistics --------------------------------------------------------------------------- */

/*
 * These functions take no lock, need no client, never block and work on a read-only handle. Each
 * field is read on its own, so they are not one instant's snapshot. Every struct is fixed in size
 * and needs no initialisation. Errors: SLRU_EINVAL, SLRU_ESTALE.
 */

/*
 * Totals over all clients, closed and dead ones included. Each lookup counts as exactly one of the
 * first four, unless it is out of range or fails.
 */
typedef struct slru_counters {
    uint64_t hits;              /* lookups answered from a buffer, or a page just read */
    uint64_t summary_hits;      /* ... from the summary */
    uint64_t cold_reads;        /* ... from one sector of a file */
    uint64_t page_misses;       /* ... from a whole page of a file */
    uint64_t changes;           /* statuses, parents or ranges set */
    uint64_t pages_zeroed;      /* by extension */
    uint64_t pages_read;        /* whole, for a lookup or for a change */
    uint64_t evictions;         /* pages that left a buffer, even if only for the summary */
    uint64_t foreground_writes; /* pages written by a client that needed the buffer */
    uint64_t background_writes; /* ... by the background writer */
    uint64_t checkpoint_writes; /* ... by a checkpoint */
    uint64_t wal_flushes;       /* calls of the WAL hook */
    uint64_t existence_checks;  /* segments checked for presence and length */
    uint64_t checkpoints;
    uint64_t truncations;
    uint64_t syncs; /* of files and the directory; not the journal's before a single page write */
    uint64_t sync_ns;
    uint64_t reaped_clients;
    uint64_t writer_wakeups;
    uint64_t writer_errors;
    uint64_t reserved[12];
} slru_counters;

#define SLRU_AGE_BUCKETS 24

enum {
    SLRU_STATE_RECOVERING = 1,  /* opened with SLRU_RECOVER, and recovery has not ended */
    SLRU_STATE_SYNC_FAILED = 2, /* checkpoints fail until recovery */
    SLRU_STATE_TEMPORARY = 4,
    SLRU_STATE_READERS_ONLY = 8, /* no process has this cache open for writing */
    SLRU_STATE_WRITER = 16       /* a background writer is running */
};

/* What keeps slru_txn_oldest_needed from the next xid. */
typedef enum slru_holder {
    SLRU_HELD_BY_NOBODY = 0,
    SLRU_HELD_BY_TRANSACTION = 1,
    SLRU_HELD_BY_SNAPSHOT = 2,
    SLRU_HELD_BY_PREPARED = 3,
    SLRU_HELD_BY_DOUBT = 4
} slru_holder;

typedef struct slru_stats {
    slru_layout layout; /* the sizes in force */
    slru_counters counters;
    uint64_t since_unix_ms; /* when counting began, or was last reset */
    uint64_t oldest_xid;    /* the truncation horizon; for plain pages, a page */
    uint64_t end_xid;       /* the first xid (or page) past the last extended page */
    uint64_t flushed_lsn;
    uint64_t longest_sync_ns;
    uint64_t lock_waits; /* contended acquisitions, over all banks */
    uint64_t lock_wait_ns;
    /* Estimated from samples. Bucket 0 is the newest page, and bucket i ages 2^(i-1) to 2^i - 1. */
    uint64_t lookups_by_age[SLRU_AGE_BUCKETS];
    uint64_t writer_step_unix_ms; /* the writer's latest sign of life, or 0 */
    int32_t writer_error;         /* the result of its latest step, an slru_code */
    int32_t writer_errno;
    uint32_t writer_pid;
    uint32_t kind;   /* an slru_kind */
    uint32_t format; /* an slru_format */
    uint32_t state;  /* SLRU_STATE_ flags */
    uint32_t clients;
    uint32_t in_doubt;
    uint32_t cached_pages;
    uint32_t dirty_pages;
    uint64_t durable_end_xid; /* like end_xid, for the pages that must be in the files by now */

    /*
     * Of a durable native log, and otherwise 0. It grows, by one or more, with each checkpoint that
     * had anything to write. Keep it in the engine's checkpoint record, for slru_config. A copy
     * without its journal, or with a rebuilt control file, may show too low a number.
     */
    uint64_t checkpoint_number;

    /* From here on, 0 unless slru_txn_open started the log. The dead count until reaped. */
    uint64_t next_xid;
    uint64_t oldest_needed_xid;
    uint64_t held_since_unix_ms; /* when the holder began, or was detached; 0 if unknown */
    uint32_t holder;             /* an slru_holder */
    uint32_t holder_pid;         /* of a transaction or a snapshot */
    uint32_t running;            /* transactions that have a client */
    uint32_t prepared;           /* those that are detached */
    uint64_t reserved[25];
} slru_stats;

/* Stores the sizes in force, the live range, the state of the log, and its counters. */
SLRU_API int slru_stats_get(const slru_log *log, slru_stats *stats);

/* Starts all counts and samples afresh, for every process. Errors: also SLRU_EREADONLY. */
SLRU_API int slru_stats_reset(slru_log *log);

typedef struct slru_bank_stats {
    uint32_t first_slot;
    uint32_t slots;
    uint64_t lock_waits;
    uint64_t lock_wait_ns;
    uint64_t reserved[5];
} slru_bank_stats;

/* Stores one bank's lock waits. `bank` is below layout.banks. */
SLRU_API int slru_stats_bank(const slru_log *log, uint32_t bank, slru_bank_stats *stats);

enum {
    SLRU_SLOT_USED = 1,
    SLRU_SLOT_DIRTY = 2,
    SLRU_SLOT_WRITING = 4,
    SLRU_SLOT_PINNED = 8,
    SLRU_SLOT_REFERENCED = 16
};

typedef struct slru_slot_stats {
    uint64_t page;
    uint64_t lsn;   /* the highest on the page */
    uint32_t state; /* SLRU_SLOT_ flags */
    uint32_t reserved[11];
} slru_slot_stats;

/* Stores one buffer's page and state. `slot` is below layout.buffers. */
SLRU_API int slru_stats_slot(const slru_log *log, uint32_t slot, slru_slot_stats *stats);

typedef struct slru_client_stats {
    uint32_t pid;       /* 0 if the record is free; a dead client shows until it is reaped */
    uint32_t read_only; /* 0 or 1 */
    uint64_t begun_xid; /* the commit that it has begun, or 0 */
    uint64_t lookups;   /* by all clients that have used this record */
    uint64_t changes;

    /* Its transaction, and the oldest xid that a snapshot of its own sees as running; or 0. */
    uint64_t xid;
    uint64_t xid_since_unix_ms;
    uint64_t snapshot_xid;
    uint64_t snapshot_since_unix_ms; /* or since the transaction in which it was taken began */
} slru_client_stats;

/* Describes one client record. `record` is below layout.max_clients. */
SLRU_API int slru_stats_client(const slru_log *log, uint32_t record, slru_client_stats *stats);

/*
 * Writes the report with which `slru-dump live` begins, for the engine to serve or log: the state,
 * who holds the horizon back, the cache, the writer and each client. Like snprintf, it returns the
 * whole length, and cuts the text short if that is `capacity` or more.
 */
SLRU_API int slru_stats_report(const slru_log *log, char *buffer, size_t capacity);

/* ---- Advice ------------------------------------------------------------------------------- */

/*
 * About one lookup in 1,000 is sampled, and the latest 2,048 samples are kept. A miss is a lookup
 * that reads a file. Chance alone can move a ratio by about 1 / sqrt(samples). These two functions
 * behave like slru_stats_get, and can also fail with SLRU_ENOMEM, and with SLRU_EBUSY until there
 * are SLRU_ADVICE_SAMPLES_MIN samples.
 */

#define SLRU_ADVICE_SAMPLES_MIN 64u

typedef struct slru_advice {
    uint32_t samples;

    /* Ready for slru_config: off is SLRU_NONE. */
    uint32_t buffers;
    uint64_t summary_bytes;
    uint32_t pinned_pages;

    uint32_t unused;
    double miss_ratio;         /* expected with the advised sizes */
    double current_miss_ratio; /* expected with the sizes in force */
    uint64_t reserved[11];
} slru_advice;

/*
 * Finds small sizes whose predicted miss ratio is within one point of the best that any size gives,
 * and in which the reservations granted so far would be granted too. Smaller ones may do as well:
 * it tries sizes in steps, and gives the busy newest pages buffers although the summary could
 * answer for them. A number of banks other than the default is taken to stay.
 */
SLRU_API int slru_advise(const slru_log *log, slru_advice *advice);

/* The miss ratio, 0 to 1, expected with other sizes, which are given as in slru_config. */
SLRU_API int slru_predict(const slru_log *log, uint32_t buffers, uint64_t summary_bytes,
                          double *miss_ratio);

#ifdef __cplusplus
}
#endif

#endif
