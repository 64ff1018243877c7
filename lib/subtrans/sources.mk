slru_sources += \
	lib/subtrans/subtrans.c
