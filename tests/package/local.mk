package_environment = top_srcdir='$(abs_top_srcdir)' CC='$(CC)' CFLAGS='$(CFLAGS)' \
	LDFLAGS='$(LDFLAGS)'

EXTRA_DIST += \
	tests/package/blocks.sh \
	tests/package/builds.sh \
	tests/package/common.sh \
	tests/package/example.sh \
	tests/package/first_run.sh \
	tests/package/fragment.c.in \
	tests/package/fresh_machine.sh \
	tests/package/from_clone.sh \
	tests/package/installed.sh \
	tests/package/musl_shim.c \
	tests/package/portability.sh \
	tests/package/released.sh \
	tests/package/released.txt \
	tests/package/rewinding.c

installcheck-local:
	$(package_environment) bash $(srcdir)/tests/package/installed.sh \
		'$(pkgconfigdir)' '$(mandir)'

package_tests = \
	tests/package/amalgamation.sh \
	tests/package/examples.sh \
	tests/package/formats.sh \
	tests/package/fragments.sh \
	tests/package/interface.sh \
	tests/package/layers.sh
TESTS += $(package_tests)
EXTRA_DIST += $(package_tests) tests/package/format-1 tests/package/format-2
AM_TESTS_ENVIRONMENT += export $(package_environment);

check_PROGRAMS += tests/package/specimen
tests_package_specimen_SOURCES = tests/package/specimen.c tests/package/constants.c
tests_package_specimen_LDADD = libslru.la

# The compiled tests without the scripts, which cannot run another platform's programs.
# LEAVE_OUT takes more patterns for grep.
check-programs:
	$(MAKE) $(AM_MAKEFLAGS) check \
		TESTS="`printf '%s\n' $(TESTS) | grep -v -e '\.sh$$' $(LEAVE_OUT) | tr '\n' ' '`"

check-portability: tests/package/specimen$(EXEEXT)
	$(srcdir)/tests/package/portability.sh $(srcdir) . $(PLATFORMS)

check-builds: all
	rm -rf staged
	$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(abs_builddir)/staged'
	top_srcdir='$(abs_top_srcdir)' bash $(srcdir)/tests/package/builds.sh \
		'$(abs_builddir)/staged$(prefix)' '$(abs_builddir)/staged$(pkgconfigdir)'
	rm -rf staged

# The earlier releases, with their commits.
RELEASES = 1.0=131cb59 1.1=b301e07

if ENABLE_TOOLS
check-released: all
	for release in $(RELEASES); do \
		$(package_environment) top_builddir='$(abs_top_builddir)' \
			bash $(srcdir)/tests/package/released.sh $${release%=*} $${release#*=} || exit; \
	done
endif

# The writer's tests on the kqueue back end, which comes before the library's own in the link.
EXTRA_PROGRAMS += tests/package/kqueue/writer
CLEANFILES += tests/package/kqueue/writer$(EXEEXT)
tests_package_kqueue_writer_SOURCES = $(tests_writer_writer_SOURCES) lib/os/wait_kqueue.c \
	tests/package/kqueue/sys/event.h
tests_package_kqueue_writer_CPPFLAGS = $(TEST_CPPFLAGS) -I$(top_srcdir)/tests/package/kqueue
tests_package_kqueue_writer_LDADD = $(tests_writer_writer_LDADD)

check-kqueue: tests/package/kqueue/writer$(EXEEXT)
	tests/package/kqueue/writer$(EXEEXT)

check-clone:
	$(srcdir)/tests/package/from_clone.sh $(srcdir)

# Who runs all the suites there. With none, root runs a single test.
SUITE_USERS = root user

check-fresh-machine:
	$(srcdir)/tests/package/fresh_machine.sh $(srcdir) $(SUITE_USERS)

# The baseline describes the library as gcc builds it for x86-64, with debugging information.
abi_baseline = $(srcdir)/tests/package/libslru.abi
EXTRA_DIST += tests/package/libslru.abi
CLEANFILES += libslru.abi

libslru.abi: libslru.la
	$(AM_V_GEN)abidw --headers-dir $(srcdir)/include --drop-private-types \
		--exported-interfaces-only --no-corpus-path --no-comp-dir-path --no-show-locs \
		--no-elf-needed --short-locs --type-id-style hash --out-file $@ .libs/libslru.so

check-abi: libslru.abi
	@grep -q '<function-decl' libslru.abi || { echo 'check-abi needs -g in CFLAGS' >&2; exit 1; }
	abidiff --no-added-syms $(abi_baseline) libslru.abi

update-abi: libslru.abi
	cp libslru.abi $(abi_baseline)

# A build of its own, since counting changes every object. Children that are killed count nothing.
coverage:
	$(MKDIR_P) coverage
	find coverage -name '*.gcda' -exec rm {} +
	cd coverage && $(abs_top_srcdir)/configure --quiet --enable-tests --enable-tools \
		--disable-shared CFLAGS='-O0 -g --coverage -fprofile-update=atomic'
	$(MAKE) $(AM_MAKEFLAGS) -C coverage check
	top=`cd $(top_srcdir) && pwd` && gcovr --root "$$top" --filter "$$top/lib/" --print-summary \
		--html-details coverage/index.html --txt coverage/report.txt coverage/lib

distclean-local:
	rm -rf coverage portability staged

.PHONY: check-programs check-portability check-clone check-fresh-machine check-abi update-abi \
	check-builds check-kqueue check-released coverage
