slru_sources += \
	lib/pages/pages.c \
	lib/pages/pages.h
