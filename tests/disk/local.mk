# Power cuts, failing calls and damaged files, on a simulated disk.
check_LTLIBRARIES += tests/disk/libsimulator.la
tests_disk_libsimulator_la_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_libsimulator_la_LIBTOOLFLAGS = --tag=disable-static
tests_disk_libsimulator_la_SOURCES = \
	tests/disk/arena.c tests/disk/arena.h \
	tests/disk/audit.c tests/disk/audit.h \
	tests/disk/disk.c tests/disk/disk.h \
	tests/disk/engine.c tests/disk/engine.h \
	tests/disk/fault.c tests/disk/fault.h \
	tests/disk/file.c tests/disk/file.h \
	tests/disk/model.c tests/disk/model.h \
	tests/disk/story.c tests/disk/story.h \
	tests/disk/table.c \
	tests/disk/wal.h \
	tests/disk/workload.c tests/disk/workload.h

disk_libs = tests/disk/libsimulator.la $(TEST_LIBS) libslru-internal.la
disk_tests = tests/disk/simulator tests/disk/cases tests/disk/damage tests/disk/faults \
	tests/disk/power tests/disk/outdated tests/disk/upgrade tests/disk/backup tests/disk/ext4 \
	tests/disk/rollback tests/disk/containment
check_PROGRAMS += $(disk_tests)
TESTS += $(disk_tests)

tests_disk_simulator_SOURCES = tests/disk/test_simulator.c
tests_disk_simulator_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_simulator_LDADD = $(disk_libs)

tests_disk_power_SOURCES = tests/disk/test_power.c tests/disk/verify.c tests/disk/verify.h
tests_disk_power_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_power_LDADD = $(disk_libs)

tests_disk_faults_SOURCES = tests/disk/test_faults.c tests/disk/heap.c tests/disk/heap.h
tests_disk_faults_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_faults_LDADD = $(disk_libs)
tests_disk_faults_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=strdup,--wrap=realloc,--wrap=free

tests_disk_cases_SOURCES = tests/disk/test_cases.c
tests_disk_cases_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_cases_LDADD = $(disk_libs)

tests_disk_damage_SOURCES = tests/disk/test_damage.c tests/disk/harm.c tests/disk/harm.h
tests_disk_damage_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_damage_LDADD = $(disk_libs)

tests_disk_outdated_SOURCES = tests/disk/test_outdated.c
tests_disk_outdated_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_outdated_LDADD = $(disk_libs)

tests_disk_rollback_SOURCES = tests/disk/test_rollback.c
tests_disk_rollback_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_rollback_LDADD = $(disk_libs)

tests_disk_containment_SOURCES = tests/disk/test_containment.c
tests_disk_containment_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_containment_LDADD = $(disk_libs)

tests_disk_upgrade_SOURCES = tests/disk/test_upgrade.c
tests_disk_upgrade_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_upgrade_LDADD = $(disk_libs)

tests_disk_backup_SOURCES = tests/disk/test_backup.c
tests_disk_backup_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_backup_LDADD = $(TEST_LIBS) libslru.la

tests_disk_ext4_SOURCES = tests/disk/test_ext4.c tests/disk/loop.c tests/disk/loop.h
tests_disk_ext4_CPPFLAGS = $(TEST_CPPFLAGS)
tests_disk_ext4_LDADD = $(TEST_LIBS) libslru.la

include tests/fuzz/local.mk

if ENABLE_TOOLS
disk_verifier = slru-dump$(EXEEXT)
disk_environment = export SLRU_DUMP='$(abs_top_builddir)/$(disk_verifier)';
AM_TESTS_ENVIRONMENT += $(disk_environment)
endif

soak-power: tests/disk/power$(EXEEXT) $(disk_verifier)
	$(disk_environment) SLRU_CRASH_STATES=1000000 tests/disk/power

soak-ext4: tests/disk/ext4$(EXEEXT)
	SLRU_CHECKPOINTS=5000 tests/disk/ext4

SOAK_TARGETS += soak-power soak-ext4
