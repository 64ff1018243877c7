# Two checks on a build of the library whose memory accesses come to the test: see trace.h. No real
# sanitizer can run beside them, so they are not part of `make check`.
traced_cppflags = -include $(top_srcdir)/tests/traced/redirect.h -U_FORTIFY_SOURCE \
	-fsanitize=thread -fno-builtin -w
traced_libraries = libslru-traced.la tests/traced/libtrace.la
EXTRA_LTLIBRARIES += $(traced_libraries)
EXTRA_PROGRAMS += tests/traced/lines tests/traced/orders
CLEANFILES += $(traced_libraries) tests/traced/lines$(EXEEXT) tests/traced/orders$(EXEEXT)

libslru_traced_la_SOURCES = $(libslru_la_SOURCES)
libslru_traced_la_CPPFLAGS = $(libslru_la_CPPFLAGS) $(traced_cppflags)
libslru_traced_la_LIBTOOLFLAGS = --tag=disable-static
libslru_traced_la_LIBADD = $(libslru_la_LIBADD)

tests_traced_libtrace_la_SOURCES = tests/traced/redirect.h tests/traced/trace.c tests/traced/trace.h
tests_traced_libtrace_la_CPPFLAGS = $(TEST_CPPFLAGS)
tests_traced_libtrace_la_LIBTOOLFLAGS = --tag=disable-static

tests_traced_lines_CPPFLAGS = $(TEST_CPPFLAGS)
tests_traced_lines_LDADD = $(TEST_LIBS) $(traced_libraries)

tests_traced_orders_SOURCES = tests/traced/files.c tests/traced/files.h tests/traced/orders.c \
	tests/traced/weak.h
tests_traced_orders_CPPFLAGS = $(TEST_CPPFLAGS) $(traced_cppflags)
tests_traced_orders_LDADD = tests/traced/weak.o $(TEST_LIBS) $(traced_libraries) -lstdc++
EXTRA_DIST += tests/traced/weak.cpp tests/traced/weaken.sh

# By a rule of its own, so that configure need not look for a C++ compiler.
tests/traced/weak.o: tests/traced/weak.cpp tests/traced/weak.h tests/traced/trace.h
	@$(MKDIR_P) tests/traced
	$(AM_V_GEN)$(CXX) -std=c++11 -O1 -U_FORTIFY_SOURCE -I$(top_srcdir)/include \
		-I$(top_srcdir)/tests -c -o $@ $(srcdir)/tests/traced/weak.cpp

check-lines: tests/traced/lines$(EXEEXT)
	tests/traced/lines$(EXEEXT)

check-orders: tests/traced/orders$(EXEEXT)
	tests/traced/orders$(EXEEXT)

weaken-orders: tests/traced/orders$(EXEEXT)
	bash $(srcdir)/tests/traced/weaken.sh tests/traced/orders$(EXEEXT)

SOAK_TARGETS += soak-orders
soak-orders: tests/traced/orders$(EXEEXT)
	SLRU_TEST_ROUNDS=30 tests/traced/orders$(EXEEXT)

.PHONY: check-lines check-orders weaken-orders
