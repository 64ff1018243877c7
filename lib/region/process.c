/* The lock on what the threads of this process share. */
#include "region/process.h"

#include <pthread.h>

static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;

void slru_process_lock(void)
{
    (void)pthread_mutex_lock(&process_mutex);
}

void slru_process_unlock(void)
{
    (void)pthread_mutex_unlock(&process_mutex);
}
