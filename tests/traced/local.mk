# Two checks on a build of the library whose memory accesses come to the test: see trace.h. No real
# sanitizer can run beside them, so they are not part of `make check`.
traced_cppflags = -include $(top_srcdir)/tests/traced/redirect.h -U_FORTIFY_SOURCE \
	-fsanitize=thread -fno-builtin -w

EXTRA_LTLIBRARIES += libslru-traced.la
libslru_traced_la_SOURCES = $(libslru_la_SOURCES) tests/traced/redirect.h
libslru_traced_la_CPPFLAGS = $(libslru_la_CPPFLAGS) $(traced_cppflags)
libslru_traced_la_LIBTOOLFLAGS = --tag=disable-static
libslru_traced_la_LIBADD = $(libslru_la_LIBADD)

EXTRA_PROGRAMS += tests/traced/lines
tests_traced_lines_SOURCES = tests/traced/lines.c tests/traced/trace.c tests/traced/trace.h
tests_traced_lines_CPPFLAGS = $(TEST_CPPFLAGS)
tests_traced_lines_LDADD = $(TEST_LIBS) libslru-traced.la

check-lines: tests/traced/lines$(EXEEXT)
	tests/traced/lines$(EXEEXT)

CLEANFILES += libslru-traced.la tests/traced/lines$(EXEEXT)

.PHONY: check-lines
