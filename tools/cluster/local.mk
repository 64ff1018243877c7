# What slru-dump and slru-repair know of PostgreSQL's clusters. It comes with libsource.la.
noinst_LTLIBRARIES += tools/cluster/libcluster.la
tools_cluster_libcluster_la_CPPFLAGS = $(TOOLS_CPPFLAGS)
tools_cluster_libcluster_la_LIBTOOLFLAGS = --tag=disable-shared
tools_cluster_libcluster_la_SOURCES = \
	tools/cluster/catalog.c tools/cluster/catalog.h \
	tools/cluster/checksum.c tools/cluster/checksum.h \
	tools/cluster/control.c tools/cluster/control.h \
	tools/cluster/heap.c tools/cluster/heap.h \
	tools/cluster/multixact.c tools/cluster/multixact.h \
	tools/cluster/past.c tools/cluster/past.h \
	tools/cluster/past_multixacts.c tools/cluster/past_multixacts.h \
	tools/cluster/prepared.c tools/cluster/prepared.h \
	tools/cluster/stakes.c tools/cluster/stakes.h \
	tools/cluster/status_map.c tools/cluster/status_map.h \
	tools/cluster/tables.c tools/cluster/tables.h \
	tools/cluster/timeline.c tools/cluster/timeline.h \
	tools/cluster/twophase.c tools/cluster/twophase.h \
	tools/cluster/unfinished.c tools/cluster/unfinished.h \
	tools/cluster/wal.c tools/cluster/wal.h \
	tools/cluster/wal_files.c tools/cluster/wal_files.h \
	tools/cluster/wal_rows.c tools/cluster/wal_rows.h \
	tools/cluster/words.h
