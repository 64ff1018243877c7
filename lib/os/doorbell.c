/* A descriptor that any process can make readable. */
#include "os/doorbell.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/base.h"

enum {
    RINGS_DRAINED_MAX = 64
};

static struct sockaddr_un address_of(uint64_t number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    /* The zero byte in front is what makes a name abstract. */
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "slru-%016" PRIx64, number);
    return address;
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int slru_doorbell_open(uint64_t number)
{
    const struct sockaddr_un address = address_of(number);
    const int descriptor = open_socket();

    if (descriptor < 0)
        return -errno;
    if (bind(descriptor, (const struct sockaddr *)&address, sizeof address) == 0)
        return descriptor;

    const int failure = errno;

    (void)close(descriptor);
    return -failure;
}

void slru_doorbell_drain(int descriptor)
{
    char ring;

    for (int i = 0; i < RINGS_DRAINED_MAX && recv(descriptor, &ring, 1, 0) >= 0; i++)
        continue;
}

void slru_doorbell_ring(uint64_t number)
{
    const struct sockaddr_un address = address_of(number);
    const int descriptor = open_socket();

    if (descriptor < 0)
        return;

    const int cancel_state = slru_cancel_defer();

    (void)sendto(descriptor, "", 1, MSG_NOSIGNAL, (const struct sockaddr *)&address,
                 sizeof address);
    (void)close(descriptor);
    slru_cancel_restore(cancel_state);
}
