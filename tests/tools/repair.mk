repair_scripts = \
	tests/tools/demo.sh \
	tests/tools/repair-commands.sh \
	tests/tools/repair-kill.sh \
	tests/tools/repair-merge.sh \
	tests/tools/repair-runbook.sh
TESTS += $(repair_scripts)
EXTRA_DIST += $(repair_scripts) tests/tools/repair.sh

check_PROGRAMS += tests/tools/repair-engine
tests_tools_repair_engine_SOURCES = tests/tools/repair_engine.c
tests_tools_repair_engine_LDADD = libslru-internal.la

check_PROGRAMS += tests/tools/repair-faulty
tests_tools_repair_faulty_SOURCES = tests/tools/repair_faults.c
tests_tools_repair_faulty_LDADD = tools/repair/librepair.la tools/common/libcommon.la
