# Each section 3 page covers a group of functions, and is linked under the name of each.
function_pages = \
	lib/man/slru_advise.3 \
	lib/man/slru_backup.3 \
	lib/man/slru_checkpoint.3 \
	lib/man/slru_client_open.3 \
	lib/man/slru_clog_commit.3 \
	lib/man/slru_clog_end_recovery.3 \
	lib/man/slru_clog_extend.3 \
	lib/man/slru_clog_find.3 \
	lib/man/slru_clog_get.3 \
	lib/man/slru_clog_open.3 \
	lib/man/slru_clog_reserve.3 \
	lib/man/slru_io_default.3 \
	lib/man/slru_pages_read.3 \
	lib/man/slru_plan.3 \
	lib/man/slru_set_range.3 \
	lib/man/slru_snapshot_take.3 \
	lib/man/slru_stats_get.3 \
	lib/man/slru_strerror.3 \
	lib/man/slru_subtrans_set_parent.3 \
	lib/man/slru_txn_begin.3 \
	lib/man/slru_txn_open.3 \
	lib/man/slru_writer_start.3
function_templates = $(function_pages:.3=.3.in)
man_MANS = $(function_pages) lib/man/slru.7
page_sources = lib/man/page.awk $(function_templates) lib/man/slru.7.in
EXTRA_DIST += $(page_sources) lib/man/aliases.awk
CLEANFILES += $(man_MANS)

$(man_MANS): $(page_sources) $(pkginclude_HEADERS)
	$(AM_V_GEN)$(MKDIR_P) lib/man && \
		(cd $(srcdir) && $(AWK) -f lib/man/page.awk $(pkginclude_HEADERS) $@.in) >$@.new && \
		mv $@.new $@

list_aliases = (cd $(srcdir) && $(AWK) -f lib/man/aliases.awk $(function_templates))

install-data-hook:
	$(list_aliases) | while read -r page alias; do \
		(cd "$(DESTDIR)$(man3dir)" && rm -f $$alias && $(LN_S) $$page $$alias) || exit 1; \
	done

uninstall-hook:
	$(list_aliases) | while read -r page alias; do rm -f "$(DESTDIR)$(man3dir)/$$alias"; done
