# The programs that specs and benchmarks measure brlua against. They link librocksdb and none of the engine.

SPEC_TOOLS := build/tools/rocks
BENCH_TOOLS := build/tools/bench

TOOL_CFLAGS = -std=c11 -D_GNU_SOURCE -O2 -g $(WARNINGS)
ROCKS_FILES := $(wildcard spec/support/rocks/*.[ch])
BENCH_FILES := $(wildcard spec/bench/*.[ch]) \
	$(wildcard $(foreach part,compaction custom database fail hex options options_file,spec/support/rocks/$(part).[ch]))

# Set this to use a RocksDB 11 that is already installed.
ROCKSDB_11_PREFIX ?= build/rocksdb-11

build/tools/rocks: $(ROCKS_FILES)
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -o $@ $(filter %.c,$^) $$(pkg-config --cflags --libs rocksdb)

build/tools/bench: $(BENCH_FILES)
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -pthread -o $@ $(filter %.c,$^) $$(pkg-config --cflags --libs rocksdb libisal libcrypto)

build/tools/rocks-11: $(ROCKS_FILES) | $(ROCKSDB_11_PREFIX)/lib/librocksdb.so
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -o $@ $(filter %.c,$^) -isystem $(ROCKSDB_11_PREFIX)/include \
		-L$(ROCKSDB_11_PREFIX)/lib -Wl,-rpath,$(abspath $(ROCKSDB_11_PREFIX))/lib -lrocksdb

build/rocksdb-11/lib/librocksdb.so:
	$(CONDA_CREATE) $(abspath build/rocksdb-11) 'rocksdb=11'
