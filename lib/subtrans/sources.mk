slru_sources += \
	lib/subtrans/subtrans.c \
	lib/subtrans/subtrans.h
