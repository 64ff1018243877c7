/* Comparisons of a log with its engine's model and WAL. Each fails the test on any difference. */
#ifndef TESTS_DISK_AUDIT_H
#define TESTS_DISK_AUDIT_H

#include "disk/engine.h"

/* Looks up what a record touches (it may be a lost one), and the entries around that. */
void audit_record(sim_engine *engine, const wal_record *record);

/* The same for every record, and for both ends of the log. */
void audit_lookups(sim_engine *engine);

/* If the power went now, the files would hold every live byte of the model, in valid sectors. */
void audit_durable(sim_engine *engine);

/* There is no segment but the live ones, and no power cut would bring another back. */
void audit_segments(const sim_engine *engine);

/* No file holds a commit, or a write to a plain page, whose record is not flushed. */
void audit_write_ahead(const sim_engine *engine);

/*
 * Before recovery: a native log that says it is clean equals the model. If it is a commit log, a
 * reader finds no damage, every status from before the latest checkpoint, and no wrong one.
 */
void audit_crashed(sim_engine *engine);

#endif
