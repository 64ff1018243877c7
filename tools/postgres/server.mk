# Read after the Makefile in the server's src/backend, once that is built. Links the server's own
# objects again, with the adapter's in place of clog.o and subtrans.o. The caller sets `adapter` to
# this directory, `slru_include` to libslru's headers and `adapted` to the prefix to link into.

adapter_objects = $(patsubst $(adapter)/%.c,slru-%.o,$(wildcard $(adapter)/*.c))
server_objects = $(filter-out %/transam/clog.o %/transam/subtrans.o,$(call expand_subsys,$(OBJS)))

slru-%.o: $(adapter)/%.c $(adapter)/adapter.h $(wildcard $(slru_include)/slru/*.h)
	$(CC) $(CFLAGS) -Wno-declaration-after-statement $(CPPFLAGS) -I$(slru_include) -c $< -o $@

$(adapted)/bin/postgres: $(adapter_objects)
	$(CC) $(CFLAGS) $(server_objects) $^ -Wl,--wrap=WaitLatch -Wl,-rpath,$(adapted)/lib \
		$(LDFLAGS) $(LDFLAGS_EX) $(export_dynamic) -L$(adapted)/lib -lslru $(LIBS) -o $@
