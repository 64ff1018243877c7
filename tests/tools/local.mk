check_PROGRAMS += tests/tools/engine
tests_tools_engine_LDADD = libslru-internal.la

check_PROGRAMS += tests/tools/repair-faulty
tests_tools_repair_faulty_SOURCES = tests/tools/repair_faults.c
tests_tools_repair_faulty_LDADD = tools/repair/librepair.la tools/source/libsource.la

check_PROGRAMS += tests/tools/source
TESTS += tests/tools/source
tests_tools_source_CPPFLAGS = $(TEST_CPPFLAGS) -I$(top_srcdir)/tools
tests_tools_source_LDADD = $(TEST_LIBS) tools/source/libsource.la

tool_scripts = \
	tests/tools/backups.sh \
	tests/tools/demo.sh \
	tests/tools/diagnose.sh \
	tests/tools/dump-archives.sh \
	tests/tools/dump-cluster.sh \
	tests/tools/dump-damage.sh \
	tests/tools/dump-live.sh \
	tests/tools/dump-manners.sh \
	tests/tools/dump-postgres.sh \
	tests/tools/dump-reading.sh \
	tests/tools/dump-safety.sh \
	tests/tools/dump-verdict.sh \
	tests/tools/dump-versions.sh \
	tests/tools/examples.sh \
	tests/tools/oracle.sh \
	tests/tools/outdated.sh \
	tests/tools/repair-cluster.sh \
	tests/tools/repair-commands.sh \
	tests/tools/repair-kill.sh \
	tests/tools/repair-merge.sh \
	tests/tools/repair-restore-edges.sh \
	tests/tools/repair-restore.sh \
	tests/tools/repair-rule.sh \
	tests/tools/repair-runbook.sh
TESTS += $(tool_scripts)
EXTRA_DIST += $(tool_scripts) tests/tools/dump.sh tests/tools/failover.sh tests/tools/undo-1.0.gz tests/tools/logs.sh tests/tools/repair.sh
EXTRA_DIST += tests/tools/cluster.sh

soak-verdict:
	SLRU_VERDICT_ROUNDS=900 $(MAKE) $(AM_MAKEFLAGS) check TESTS=tests/tools/dump-verdict.sh

SOAK_TARGETS += soak-verdict

EXTRA_DIST += tests/tools/oracle/oracle.py tests/tools/oracle/server.py tests/tools/oracle/world.py

soak-oracle:
	SLRU_ORACLE_WORLDS=40 SLRU_ORACLE_ROUNDS=50 $(MAKE) $(AM_MAKEFLAGS) check TESTS=tests/tools/oracle.sh

SOAK_TARGETS += soak-oracle
