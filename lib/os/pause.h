/*
 * Named points at which a test can stop or kill a process, to force a race.
 * They exist only in a build with SLRU_PAUSE_POINTS.
 */
#ifndef SLRU_OS_PAUSE_H
#define SLRU_OS_PAUSE_H

#ifdef SLRU_PAUSE_POINTS

/* Defined by the program that links such a build. */
void slru_pause(const char *point);
#define SLRU_PAUSE(point) slru_pause(point)

#else
#define SLRU_PAUSE(point) ((void)0)
#endif

#endif
