/*
 * The bridge from traced code to Relacy.
 *
 * Memory always has the newest value of each word. Relacy knows which stores happen before which
 * loads, and so decides when a load gets one of the two values before that.
 *
 * Left to itself, Relacy would switch threads at every operation, and a lookup would never stall
 * for a whole eviction. So the bridge offers a switch only at a word that the threads have been
 * seen to share, and with odds that vary from run to run.
 */
#include <slru/slru.h>

#define _Noreturn [[noreturn]]

extern "C" {
#include "support/expect.h"
#include "support/random.h"
#include "traced/trace.h"
#include "traced/weak.h"
}

#undef fail_test /* Relacy has a function of that name */

#include <algorithm>
#include <errno.h>
#include <link.h>
#include <relacy/relacy.hpp>

namespace
{

enum {
    WORDS_MAX = 1 << 17,
    SITES_MAX = 1 << 14,
    LOCAL_BYTES_MAX = 256,
    SWITCHES_MAX = 100000
};

const uint64_t NEVER = UINT64_MAX;

/* What is known of one address. The first three members last over all runs. */
struct word {
    const void *address;
    uint8_t users; /* a bit for each thread */
    bool is_written;

    uint8_t bytes;
    uint8_t newest;
    uint64_t values[rl::atomic_history_size];
    uint64_t written_at[WEAK_THREADS]; /* by each thread, last */
    uint64_t seq_cst_written_at;
    rl::atomic_data *atomic;
    rl::var_data *plain;
};

word words[WORDS_MAX];
word *words_of_run[WORDS_MAX];
size_t word_count;

/* Counts the stores and fences of all runs. */
uint64_t now;
uint64_t fenced_at[WEAK_THREADS];

const weak_program *program;
random_source source;
uint64_t switch_odds;
bool shows_events;
bool shows_orders;

/* The executable's address, and its thread-local variables, of which all fibers have one copy. */
uintptr_t load_address;
char *locals;
size_t local_bytes;
char initial_locals[LOCAL_BYTES_MAX];

int inspect_executable(dl_phdr_info *object, size_t, void *)
{
    load_address = object->dlpi_addr;
    locals = static_cast<char *>(object->dlpi_tls_data);
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            local_bytes = object->dlpi_phdr[i].p_memsz;
    }
    return 1;
}

[[noreturn]] void fail(const char *what, uintptr_t site)
{
    expect_failed(expect_site{__FILE__, __LINE__, what}, "at %#" PRIxPTR, site);
}

/* For addr2line. */
uintptr_t site_of(const trace_event *event)
{
    return reinterpret_cast<uintptr_t>(event->site) - load_address - 1;
}

rl::thread_info_base &this_thread()
{
    return *rl::ctx().threadx_;
}

/* ---- Weakening ---------------------------------------------------------------------------- */

struct site {
    uintptr_t offset;
    bool is_weakened;
};

site sites[SITES_MAX];

site &place_of_site(uintptr_t offset)
{
    size_t index = offset % SITES_MAX;

    while (sites[index].offset != 0 && sites[index].offset != offset)
        index = (index + 1) % SITES_MAX;
    return sites[index];
}

void read_weakened_sites(const char *list)
{
    for (char *end; list != nullptr && *list != '\0'; list = end) {
        const uintptr_t offset = strtoul(list, &end, 16);

        if (end == list)
            fail("SLRU_WEAKEN has something other than numbers", 0);
        place_of_site(offset) = {offset, true};
    }
}

int weaker_order(const trace_event *event)
{
    if (event->order != __ATOMIC_SEQ_CST)
        return __ATOMIC_RELAXED;
    if (event->action == TRACE_LOAD)
        return __ATOMIC_ACQUIRE;
    return event->action == TRACE_STORE ? __ATOMIC_RELEASE : __ATOMIC_ACQ_REL;
}

int order_of(const trace_event *event, bool is_shared)
{
    if (event->order == __ATOMIC_RELAXED)
        return __ATOMIC_RELAXED;

    site &found = place_of_site(site_of(event));

    if (found.offset == 0 && is_shared && shows_orders) {
        found.offset = site_of(event);
        fprintf(stderr, "order %d at %#" PRIxPTR "\n", event->order, found.offset);
    }
    return found.is_weakened ? weaker_order(event) : event->order;
}

/* ---- Threads ------------------------------------------------------------------------------ */

/* A thread that `waits` will not be given again the old values that it has seen. */
void let_others_run(bool waits)
{
    char saved[LOCAL_BYTES_MAX];

    memcpy(saved, locals, local_bytes);
    if (waits)
        rl::yield(1, RL_INFO);
    else
        rl::ctx().sched();
    memcpy(locals, saved, local_bytes);
}

/* ---- Words -------------------------------------------------------------------------------- */

word &word_at(const void *address)
{
    size_t index = reinterpret_cast<uintptr_t>(address) / 4 % WORDS_MAX;

    while (words[index].address != nullptr && words[index].address != address)
        index = (index + 40503) % WORDS_MAX;
    words[index].address = address;
    return words[index];
}

void enlist(word &self)
{
    if (self.atomic == nullptr && self.plain == nullptr)
        words_of_run[word_count++] = &self;
}

/* Gives the word one value, which every thread can see. */
void start_history(word &self, const trace_event *event)
{
    enlist(self);
    if (self.atomic != nullptr)
        rl::ctx().atomic_dtor(self.atomic);
    self.atomic = rl::ctx().atomic_ctor(&self);
    self.bytes = static_cast<uint8_t>(event->bytes);
    self.newest = static_cast<uint8_t>(this_thread().atomic_init(self.atomic));
    self.values[self.newest] = trace_peek(event);
    self.seq_cst_written_at = NEVER;
    std::fill_n(self.written_at, WEAK_THREADS, NEVER);

    auto &first =
        static_cast<rl::atomic_data_impl<WEAK_THREADS> *>(self.atomic)->history_[self.newest];

    for (rl::timestamp_t &seen : first.first_seen_order_)
        seen = static_cast<rl::timestamp_t>(-1);
}

bool is_shared(const word &self)
{
    return self.is_written && (self.users & (self.users - 1)) != 0;
}

/* Other threads may run first. A word that was changed in another way starts a new history. */
word &approach(const trace_event *event)
{
    word &self = word_at(event->address);

    self.users |= static_cast<uint8_t>(1 << this_thread().index_);
    self.is_written |= event->action != TRACE_LOAD;
    if (is_shared(self) && random_below(&source, switch_odds) == 0)
        let_others_run(false);
    if (self.atomic == nullptr || self.bytes != event->bytes ||
        self.values[self.newest] != trace_peek(event))
        start_history(self, event);
    return self;
}

void set_newest(word &self, const trace_event *event, int order, unsigned index, uint64_t value)
{
    self.written_at[this_thread().index_] = ++now;
    if (order == __ATOMIC_SEQ_CST)
        self.seq_cst_written_at = now;
    trace_poke(event, value);
    self.newest = static_cast<uint8_t>(index);
    self.values[index] = trace_peek(event);
}

/*
 * Relacy orders seq_cst fences only with each other, and C11 also with seq_cst operations: a load
 * after a fence sees earlier seq_cst stores, and a seq_cst load sees the stores before earlier
 * fences.
 */
bool must_read_newest(const word &self, int order)
{
    bool must = self.seq_cst_written_at < fenced_at[this_thread().index_];

    for (int i = 0; order == __ATOMIC_SEQ_CST && i < WEAK_THREADS; i++)
        must |= self.written_at[i] < fenced_at[i];
    return must;
}

uint64_t load(word &self, int order)
{
    rl::thread_info_base &thread = this_thread();

    if (must_read_newest(self, order))
        return self.values[order == __ATOMIC_RELAXED ? thread.atomic_load_relaxed_rmw(self.atomic)
                                                     : thread.atomic_load_acquire_rmw(self.atomic)];
    if (order == __ATOMIC_RELAXED)
        return self.values[thread.atomic_load_relaxed(self.atomic)];
    if (order == __ATOMIC_SEQ_CST)
        return self.values[thread.atomic_load_seq_cst(self.atomic)];
    return self.values[thread.atomic_load_acquire(self.atomic)];
}

void store(word &self, const trace_event *event, int order, uint64_t value)
{
    rl::thread_info_base &thread = this_thread();

    if (order == __ATOMIC_RELAXED)
        set_newest(self, event, order, thread.atomic_store_relaxed(self.atomic), value);
    else if (order == __ATOMIC_SEQ_CST)
        set_newest(self, event, order, thread.atomic_store_seq_cst(self.atomic), value);
    else
        set_newest(self, event, order, thread.atomic_store_release(self.atomic), value);
}

unsigned record_modification(word &self, int order)
{
    rl::thread_info_base &thread = this_thread();
    bool is_aba;

    switch (order) {
    case __ATOMIC_RELAXED:
        return thread.atomic_rmw_relaxed(self.atomic, is_aba);
    case __ATOMIC_RELEASE:
        return thread.atomic_rmw_release(self.atomic, is_aba);
    case __ATOMIC_ACQ_REL:
        return thread.atomic_rmw_acq_rel(self.atomic, is_aba);
    case __ATOMIC_SEQ_CST:
        return thread.atomic_rmw_seq_cst(self.atomic, is_aba);
    default:
        return thread.atomic_rmw_acquire(self.atomic, is_aba);
    }
}

uint64_t modify(word &self, const trace_event *event, int order)
{
    const uint64_t old = self.values[self.newest];

    if (event->action != TRACE_COMPARE_SWAP || old == event->expected)
        set_newest(self, event, order, record_modification(self, order),
                   trace_new_value(event, old));
    else if (event->failure_order == __ATOMIC_RELAXED || order == __ATOMIC_RELAXED)
        this_thread().atomic_load_relaxed_rmw(self.atomic);
    else
        this_thread().atomic_load_acquire_rmw(self.atomic);
    return old;
}

uint64_t operate(const trace_event *event)
{
    word &self = approach(event);
    const int order = order_of(event, is_shared(self));
    uint64_t result = 0;

    if (event->action == TRACE_LOAD)
        result = load(self, order);
    else if (event->action == TRACE_STORE)
        store(self, event, order, event->operand);
    else
        result = modify(self, event, order);
    if (shows_events && is_shared(self))
        fprintf(stderr,
                "thread %d at %#" PRIxPTR ": action %d, order %d, on %p read %#" PRIx64
                " and left %#" PRIx64 "\n",
                this_thread().index_, site_of(event), event->action, order, event->address, result,
                self.values[self.newest]);
    return result;
}

void fence(const trace_event *event)
{
    switch (order_of(event, true)) {
    case __ATOMIC_RELAXED:
        return;
    case __ATOMIC_RELEASE:
        return rl::ctx().atomic_thread_fence_release();
    case __ATOMIC_ACQ_REL:
        return rl::ctx().atomic_thread_fence_acq_rel();
    case __ATOMIC_SEQ_CST:
        fenced_at[this_thread().index_] = ++now;
        rl::ctx().disable_preemption();
        rl::ctx().atomic_thread_fence_seq_cst();
        return rl::ctx().enable_preemption();
    default:
        return rl::ctx().atomic_thread_fence_acquire();
    }
}

/* Two accesses are seen to race only if they start at the same address. */
void check_for_race(const trace_event *event)
{
    word &self = word_at(event->address);

    enlist(self);
    if (self.plain == nullptr)
        self.plain = rl::ctx().var_ctor();
    if (event->action == TRACE_READ ? !self.plain->load(this_thread())
                                    : !self.plain->store(this_thread()))
        fail("a data race", site_of(event));
}

/* ---- Locks -------------------------------------------------------------------------------- */

/* glibc's mutex starts with a word that is 0 while it is free. */
bool try_lock(const trace_event *event)
{
    word &self = approach(event);

    if (self.values[self.newest] != 0)
        return false;
    set_newest(self, event, __ATOMIC_ACQUIRE, record_modification(self, __ATOMIC_ACQUIRE), 1);
    return true;
}

uint64_t observe(const trace_event *event)
{
    switch (event->action) {
    case TRACE_READ:
    case TRACE_WRITE:
        if (trace_is_in_region(event->address))
            check_for_race(event);
        return 0;
    case TRACE_FENCE:
        fence(event);
        return 0;
    case TRACE_YIELD:
        let_others_run(true);
        return 0;
    case TRACE_LOCK:
        while (!try_lock(event))
            let_others_run(true);
        return 0;
    case TRACE_TRY_LOCK:
        return try_lock(event) ? 0 : EBUSY;
    case TRACE_UNLOCK:
        store(approach(event), event, __ATOMIC_RELEASE, 0);
        return 0;
    default:
        return operate(event);
    }
}

/* ---- Runs --------------------------------------------------------------------------------- */

struct one_run : rl::test_suite<one_run, WEAK_THREADS> {
    static void before()
    {
        if (shows_events)
            fprintf(stderr, "a new run\n");
        switch_odds = UINT64_C(1) << random_below(&source, 6);
        trace_restore();
        trace_observe(observe);
    }

    static void thread(unsigned index)
    {
        memcpy(locals, initial_locals, local_bytes);
        if (program->threads[index] != nullptr)
            program->threads[index](program->state);
    }

    static void after()
    {
        trace_observe(trace_perform);
        memcpy(locals, initial_locals, local_bytes);
        if (program->conclude != nullptr)
            program->conclude(program->state);
        while (word_count > 0) {
            word &self = *words_of_run[--word_count];

            if (self.atomic != nullptr)
                rl::ctx().atomic_dtor(self.atomic);
            if (self.plain != nullptr)
                rl::ctx().var_dtor(self.plain);
            self.atomic = nullptr;
            self.plain = nullptr;
        }
    }
};

} // namespace

void weak_run(const weak_program *to_run, uint32_t runs)
{
    std::ostream nowhere(nullptr);
    rl::test_params parameters;

    program = to_run;
    source = random_stream(0);
    shows_events = getenv("SLRU_SHOW_EVENTS") != nullptr;
    shows_orders = getenv("SLRU_SHOW_ORDERS") != nullptr;
    read_weakened_sites(getenv("SLRU_WEAKEN"));
    dl_iterate_phdr(inspect_executable, nullptr);
    if (local_bytes > LOCAL_BYTES_MAX)
        fail("too many thread-local variables", 0);
    memcpy(initial_locals, locals, local_bytes);
    trace_save();

    parameters.iteration_count = runs;
    parameters.execution_depth_limit = SWITCHES_MAX;
    parameters.output_stream = parameters.progress_stream = &nowhere;
    parameters.output_history = true; /* or it would try to repeat a failed run */
    if (!rl::simulate<one_run>(parameters))
        fail(rl::test_result_str(parameters.test_result), 0);
}
