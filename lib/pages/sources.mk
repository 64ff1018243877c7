slru_sources += \
	lib/pages/pages.c
