slru_sources += \
	lib/subtrans/digest.c \
	lib/subtrans/digest.h \
	lib/subtrans/subtrans.c
