slru_sources += \
	lib/stats/advice.c \
	lib/stats/stats.c
