slru_sources += \
	lib/stats/advice.c \
	lib/stats/report.c \
	lib/stats/stats.c
