slru_sources += \
	lib/os/base.h \
	lib/os/clock.c \
	lib/os/clock.h \
	lib/os/directory.c \
	lib/os/directory.h \
	lib/os/doorbell.c \
	lib/os/doorbell.h \
	lib/os/error.c \
	lib/os/error.h \
	lib/os/host.c \
	lib/os/host.h \
	lib/os/io_posix.c \
	lib/os/lock.c \
	lib/os/lock.h \
	lib/os/presence.c \
	lib/os/presence.h \
	lib/os/shared.c \
	lib/os/shared.h \
	lib/os/wait.c \
	lib/os/wait.h
