/* Each module and all of ours that it needs, as one text, which the build generates. */
#ifndef BENCH_MODULE_SOURCE_H
#define BENCH_MODULE_SOURCE_H

extern const char module_source[];
extern const char transaction_module_source[];

#endif
