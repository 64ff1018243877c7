slru_sources = lib/os/base.h
