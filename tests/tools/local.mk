include tests/tools/repair.mk
