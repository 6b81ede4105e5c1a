# The programs that specs and benchmarks measure brlua against. They link librocksdb and none of the engine.

SPEC_TOOLS := build/tools/rocks
BENCH_TOOLS := build/tools/bench build/tools/measure

TOOL_CFLAGS = -std=c11 -D_GNU_SOURCE -O2 -g $(WARNINGS)
ROCKS_FILES := $(wildcard spec/support/rocks/*.[ch])
BENCH_FILES := $(wildcard spec/bench/peers/*.[ch]) \
	$(wildcard $(foreach part,compaction custom database fail hex options options_file,spec/support/rocks/$(part).[ch]))
BENCH_LINKS = -pthread $$(pkg-config --cflags --libs libisal libcrypto libzstd snappy libxxhash)

# Set this to use a RocksDB 11 that is already installed.
ROCKSDB_11_PREFIX ?= build/rocksdb-11
WITH_ROCKSDB = $$(pkg-config --cflags --libs rocksdb)
WITH_ROCKSDB_11 = -isystem $(ROCKSDB_11_PREFIX)/include -L$(ROCKSDB_11_PREFIX)/lib \
	-Wl,-rpath,$(abspath $(ROCKSDB_11_PREFIX))/lib -lrocksdb
BUILD_TOOL = @mkdir -p $(@D) && echo "cc $@" && $(CC) $(TOOL_CFLAGS) -o $@ $(filter %.c,$^)

build/tools/rocks: $(ROCKS_FILES)
	$(BUILD_TOOL) $(WITH_ROCKSDB)

build/tools/rocks-11: $(ROCKS_FILES) | $(ROCKSDB_11_PREFIX)/lib/librocksdb.so
	$(BUILD_TOOL) $(WITH_ROCKSDB_11)

build/tools/bench: $(BENCH_FILES)
	$(BUILD_TOOL) $(WITH_ROCKSDB) $(BENCH_LINKS)

build/tools/bench-11: $(BENCH_FILES) | $(ROCKSDB_11_PREFIX)/lib/librocksdb.so
	$(BUILD_TOOL) $(WITH_ROCKSDB_11) $(BENCH_LINKS)

build/tools/measure: spec/bench/measure.c
	$(BUILD_TOOL)

build/rocksdb-11/lib/librocksdb.so:
	$(CONDA_CREATE) $(abspath build/rocksdb-11) 'rocksdb=11'
