slru_sources += \
	lib/kinds/kinds.c
