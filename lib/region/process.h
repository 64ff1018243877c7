/* The lock on what the threads of this process share. */
#ifndef SLRU_REGION_PROCESS_H
#define SLRU_REGION_PROCESS_H

/* Held briefly, and over every fork. */
void slru_process_lock(void);
void slru_process_unlock(void);

#endif
