/*
 * A stand-in for the header of kqueue(2), so that lib/os/wait_kqueue.c is compiled and run on
 * Linux. The types and constants are FreeBSD's. The calls do only what that file needs, with epoll.
 */
#ifndef TESTS_PACKAGE_SYS_EVENT_H
#define TESTS_PACKAGE_SYS_EVENT_H

#include <errno.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <time.h>

struct kevent {
    uintptr_t ident;
    short filter;
    unsigned short flags;
    unsigned int fflags;
    int64_t data;
    void *udata;
};

#define EVFILT_READ (-1)
#define EV_ADD 0x0001
#define EV_SET(event, ...) (*(event) = (struct kevent){__VA_ARGS__})

static inline int kqueue(void)
{
    return epoll_create1(0);
}

static inline int kevent(int queue, const struct kevent *changes, int change_count,
                         struct kevent *events, int capacity, const struct timespec *timeout)
{
    struct epoll_event ready[16];

    for (int i = 0; i < change_count; i++) {
        struct epoll_event wanted = {.events = EPOLLIN, .data.u64 = changes[i].ident};

        errno = EINVAL;
        if (changes[i].filter != EVFILT_READ || changes[i].flags != EV_ADD ||
            epoll_ctl(queue, EPOLL_CTL_ADD, (int)changes[i].ident, &wanted) < 0)
            return -1;
    }
    if (capacity == 0)
        return 0;

    const int timeout_ms =
        timeout != NULL ? (int)(timeout->tv_sec * 1000 + timeout->tv_nsec / 1000000) : -1;
    const int count = epoll_wait(queue, ready, capacity < 16 ? capacity : 16, timeout_ms);

    for (int i = 0; i < count; i++)
        events[i] = (struct kevent){.ident = (uintptr_t)ready[i].data.u64, .filter = EVFILT_READ};
    return count;
}

#endif
