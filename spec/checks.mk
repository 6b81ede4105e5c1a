# The targets that test, lint and measure brlua. docs/reliability.md lists them.
# The parts: 1. helper programs, 2. servers, 3. specs, 4. longer runs of specs, 5. fuzzing, 6. benchmarks, 7. linters.

# Of spec/cluster, these need neither br nor SQL, and run on the stand-in when there is no real cluster.
EITHER_CLUSTER_SPECS := spec/cluster/bank_spec.lua spec/cluster/keys_spec.lua
SPECS ?= $(sort $(EITHER_CLUSTER_SPECS) $(shell find spec -name '*_spec.lua' -not -path 'spec/servers/*' -not -path 'spec/services/*' \
	-not -path 'spec/faults/resumed/*' -not -path 'spec/cluster/*' \
	-not -path 'spec/applications/*'))
SERVER_SPECS ?= $(sort $(wildcard spec/servers/*_spec.lua))
AGAIN = $(MAKE) --no-print-directory
PARALLEL = $(AGAIN) -j$$(nproc)
CONDA_CREATE = micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

# ---- 1. Helper programs ----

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

build/tools/replace-all-11: spec/support/replace_all.cc | $(ROCKSDB_11_PREFIX)/lib/librocksdb.so
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Wall -Wextra -o $@ $< $(WITH_ROCKSDB_11)

build/tools/bench: $(BENCH_FILES)
	$(BUILD_TOOL) $(WITH_ROCKSDB) $(BENCH_LINKS)

build/tools/bench-11: $(BENCH_FILES) | $(ROCKSDB_11_PREFIX)/lib/librocksdb.so
	$(BUILD_TOOL) $(WITH_ROCKSDB_11) $(BENCH_LINKS)

build/tools/measure: spec/bench/measure.c
	$(BUILD_TOOL)

build/rocksdb-11/lib/librocksdb.so:
	$(CONDA_CREATE) $(abspath build/rocksdb-11) 'rocksdb=11'

# The programs through which specs call the storage interface and the worker pool. They are built beside brlua, from
# the same objects.
STORE_OBJECTS := $(filter $(addprefix $(BUILD)/engine/,base/% net/curl.o net/http.o storage/%),$(OBJECTS))

specs server-specs: $(BUILD)/tools/store
specs: $(BUILD)/tools/pool
lint-warnings: TOOL_CFLAGS += -Iengine

$(BUILD)/tools/store: spec/support/storage/store.c $(STORE_OBJECTS)
$(BUILD)/tools/pool: spec/support/pool.c $(filter $(BUILD)/engine/base/%,$(OBJECTS))
$(BUILD)/tools/store $(BUILD)/tools/pool:
	@mkdir -p $(@D)
	@echo "link $@"
	@$(CC) $(ENGINE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARY_LINKS)

# Libraries that specs preload: crash.so fails or kills a run at a chosen call, and faults.so fills the disk and
# fails allocations.
specs: build/tools/crash.so build/tools/faults.so

build/tools/crash.so: $(wildcard spec/support/crash/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -U_FORTIFY_SOURCE -shared -fPIC -o $@ $(filter %.c,$^)

build/tools/faults.so: spec/support/faults.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -shared -fPIC -o $@ $<

# ---- 2. Servers that specs run against, each unpacked under build/ ----

# etcd and etcdctl.
SERVERS += build/etcd/bin/etcd
build/etcd/bin/etcd:
	$(CONDA_CREATE) $(abspath build/etcd) etcd=3.4

# Kvrocks, a real application on RocksDB.
SERVERS += build/kvrocks/bin/kvrocks
build/kvrocks/bin/kvrocks:
	$(CONDA_CREATE) $(abspath build/kvrocks) kvrocks=2.14

# Alertmanager, Pushgateway and promtool from Debian, unpacked so that no service starts, and ntfy.
SERVERS += build/monitoring/usr/bin/promtool build/ntfy/bin/ntfy
build/monitoring/usr/bin/promtool:
	@rm -rf build/monitoring && mkdir -p build/monitoring
	cd build/monitoring && apt-get download prometheus-alertmanager prometheus-pushgateway prometheus && \
		for package in *.deb; do dpkg-deb --extract "$$package" . && rm "$$package" || exit; done
	@# Debian's Alertmanager has the path of its templates built in. This makes it relative, at the same length.
	LC_ALL=C sed -i 's,/usr/share/prometheus/alertmanager,usr//share/prometheus/alertmanager,g' $(@D)/prometheus-alertmanager
	@touch $@

build/ntfy/bin/ntfy:
	$(CONDA_CREATE) $(abspath build/ntfy) ntfy

# RocksDB 11, as a second writer and reader of databases.
SERVERS += build/tools/rocks-11 build/tools/replace-all-11

# The object stores that the storage drivers are tested against.
SERVERS += build/minio/bin/minio build/azurite/node_modules/azurite
build/minio/bin/minio:
	$(CONDA_CREATE) $(abspath build/minio) minio-server minio-client

# Two more S3 servers, which only test-services needs.
build/seaweedfs/bin/weed:
	$(CONDA_CREATE) $(abspath build/seaweedfs) seaweedfs=4

build/rclone/bin/rclone:
	$(CONDA_CREATE) $(abspath build/rclone) rclone

build/node/bin/node:
	$(CONDA_CREATE) $(abspath build/node) nodejs=22

build/azurite/node_modules/azurite: | build/node/bin/node
	PATH="$(abspath build/node/bin):$$PATH" npm install --prefix build/azurite --ignore-scripts --no-audit --no-fund \
		--no-update-notifier azurite@3.35.0 @azure/storage-blob@12.27.0

# ---- 3. Specs ----

.PHONY: test specs test-servers server-specs test-sanitized

test:
	@.ci/install-packages build test
	@$(PARALLEL) specs

specs: $(BUILD)/brlua $(SPEC_TOOLS)
	@BRLUA=$< spec/run $(SPECS)

test-servers:
	@.ci/install-packages build test servers
	@$(PARALLEL) $(BUILD)/brlua $(SPEC_TOOLS)
	@$(AGAIN) server-specs

server-specs: $(BUILD)/brlua $(SPEC_TOOLS) $(SERVERS)
	@BRLUA=$< spec/run $(SERVER_SPECS)

test-sanitized:
	@.ci/install-packages build test
	@$(PARALLEL) specs BUILD=build/sanitized \
		CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'

# ---- 4. Longer runs of specs ----

.PHONY: test-faults test-allocations test-threads test-seeds test-rot test-histories test-tikv-schedules test-tikv-cluster
.PHONY: test-follow test-salvage test-services

# Injects a fault at every call of an operation in turn. The other targets try only a sample of the calls.
test-faults:
	@EVERY_FAULT=1 $(AGAIN) test SPECS='$(wildcard spec/faults/*_spec.lua)'
	@EVERY_FAULT=1 $(AGAIN) test-servers SERVER_SPECS=spec/servers/cloud_faults_spec.lua

# `make test-resume-faults` spoils runs that continue a killed one. They need megabytes of data, so even the sample
# takes minutes. EVERY_FAULT=1 takes every call.
.PHONY: test-resume-faults
test-resume-faults:
	@$(PARALLEL) specs SPECS=spec/faults/resumed/runs_spec.lua

# Runs the storage contract on SeaweedFS and rclone, and etcd's specs with `etcd grpc-proxy` in front of each cluster.
test-services: build/seaweedfs/bin/weed build/rclone/bin/rclone
	@THROUGH_GRPC_PROXY=1 $(AGAIN) test-servers \
		SERVER_SPECS='$(wildcard spec/services/*_spec.lua spec/servers/etcd_*_spec.lua)'

# Fails nearly every allocation of the engine in turn, and a wide spread of Lua's. It takes minutes.
test-allocations:
	@.ci/install-packages build test
	@ALLOCATION_TRIES=1000 $(PARALLEL) specs SPECS=spec/core/allocations_spec.lua

# make test-threads runs the specs in which workers, the timer and Lua meet, under ThreadSanitizer.
THREADED_SPECS ?= $(addprefix spec/core/,$(addsuffix _spec.lua,backup bad_input misuse pool primitives restore)) \
	spec/core/parallel_spec.lua spec/core/rekey_spec.lua spec/follow/follow_spec.lua \
	spec/repository/recheck_spec.lua spec/rocksdb/reader_spec.lua spec/tikv/faults_spec.lua spec/tikv/round_trip_spec.lua

test-threads:
	@.ci/install-packages build test
	@$(PARALLEL) specs BUILD=build/threads CFLAGS='-O1 -g -fsanitize=thread' SPECS='$(THREADED_SPECS)'

# The long run of the specs that compare brlua's reader with librocksdb: SEEDS for each of the two libraries.
test-seeds: build/tools/rocks-11
	@SEEDS=$(or $(SEEDS),1-500) $(MAKE) --no-print-directory specs \
		SPECS='spec/rocksdb/seeds_spec.lua spec/servers/rocksdb11_seeds_spec.lua'

# The long run of the nights on which a source has rotted: SEEDS for each of the two libraries. The files are tiny,
# so they are kept in memory, where syncing them costs nothing.
test-rot: build/tools/rocks-11
	@TMPDIR=/dev/shm SEEDS=$(or $(SEEDS),1-2500) $(MAKE) --no-print-directory specs \
		SPECS='spec/rocksdb/rot_spec.lua spec/servers/rocksdb11_rot_spec.lua'

# The long run of the random histories of a database and its follower: SEEDS for each of the two libraries.
test-follow: build/tools/rocks-11 build/tools/replace-all-11
	@SEEDS=$(or $(SEEDS),1-150) $(MAKE) --no-print-directory specs \
		SPECS='spec/follow/seeds_spec.lua spec/servers/rocksdb11_follow_spec.lua'

# The long run of the salvages after random damage. SEEDS=1-200 by default.
test-salvage:
	@TMPDIR=/dev/shm SEEDS=$(or $(SEEDS),1-200) $(MAKE) --no-print-directory specs SPECS=spec/recovery/seeds_spec.lua

# The long run of random damage to two synced repositories. SEEDS=1-200 by default.
.PHONY: test-repairs
test-repairs:
	@SEEDS=$(or $(SEEDS),1-200) $(MAKE) --no-print-directory specs SPECS=spec/repository/mirrors_spec.lua

# The long run of the random histories of a repository. SEEDS=1-200 by default.
test-histories:
	@SEEDS=$(or $(SEEDS),1-200) $(MAKE) --no-print-directory specs SPECS=spec/repository/random_spec.lua

# `make test-tikv-schedules` backs the stand-in cluster up under seeded faults. `make test` runs the first few.
# `make test-tikv-cluster PD=HOST:PORT STORAGE=URL` makes a round trip through a real raw cluster, whose stores must
# reach the storage. It leaves 2,000 keys under brlua-round-trip-, so never name a cluster that holds transactions.
test-tikv-schedules:
	@.ci/install-packages build test
	@SCHEDULES=$(or $(SCHEDULES),200) $(PARALLEL) specs SPECS=spec/tikv/schedules_spec.lua

test-tikv-cluster:
	$(if $(and $(PD),$(STORAGE)),,$(error usage: make test-tikv-cluster PD=HOST:PORT STORAGE=URL))
	@.ci/install-packages build test
	@BRLUA_SPEC_PD='$(PD)' BRLUA_SPEC_STORAGE='$(STORAGE)' $(PARALLEL) specs SPECS=spec/tikv/round_trip_spec.lua

# `make test-applications` backs up real applications by the recipes of docs/applications.md. Their Debian packages are
# unpacked with the libraries that a minimal system lacks, so that no service starts.
.PHONY: test-applications

MARIADB_PACKAGES := mariadb-server-core mariadb-server mariadb-client-core mariadb-plugin-rocksdb libmariadb3 libaio1 \
	liburing2 libpmem1 libndctl6 libdaxctl1 libnuma1 libkmod2
CEPH_PACKAGES := ceph-mon ceph-base ceph-common librados2 libradosstriper1 python3-rados libfmt9 libaio1 libleveldb1d \
	libnl-3-200 libnl-route-3-200 libibverbs1 librdmacm1 libtcmalloc-minimal4 libgoogle-perftools4 \
	$(addsuffix 1.74.0,$(addprefix libboost-,thread context iostreams program-options filesystem))
UNPACK = mkdir -p build/$(1) && cd build/$(1) && apt-get download $(2) && \
	for package in *.deb; do dpkg-deb --extract "$$package" . && rm "$$package" || exit; done

build/mariadb/usr/sbin/mariadbd:
	$(call UNPACK,mariadb,$(MARIADB_PACKAGES))

build/ceph/usr/bin/ceph-mon:
	$(call UNPACK,ceph,$(CEPH_PACKAGES))

build/tools/leveldb: spec/support/applications/leveldb.c
	$(BUILD_TOOL) -lleveldb

test-applications:
	@.ci/install-packages build test applications
	@$(PARALLEL) build/mariadb/usr/sbin/mariadbd build/ceph/usr/bin/ceph-mon build/tools/leveldb
	@$(PARALLEL) specs SPECS='$(wildcard spec/applications/*_spec.lua)'

# `make test-cluster BIN=DIR` runs specs on real clusters, which it starts on loopback from the pd-server, tikv-server,
# tidb-server and br in DIR. DIR may be TiUP's home, and RELEASE=v8.1.2 then chooses among the releases there.
# LOGS=DIR keeps the programs' logs. The files run one at a time, since each cluster takes the whole machine.
.PHONY: test-cluster
CLUSTER_SPECS ?= $(sort $(wildcard spec/cluster/*_spec.lua))

test-cluster:
	$(if $(BIN),,$(error usage: make test-cluster BIN=DIR))
	@.ci/install-packages build test
	@$(PARALLEL) build/mariadb/usr/sbin/mariadbd build/minio/bin/minio
	@BRLUA_SPEC_REAL_CLUSTER=1 JOBS=1 $(PARALLEL) specs SPECS='$(CLUSTER_SPECS)'

# ---- 5. Fuzzing ----

.PHONY: fuzz

# make fuzz [FUZZ_TARGETS='table wal'] [FUZZ_SECONDS=300] runs libFuzzer on each target in spec/fuzz.
# What it learns and what it finds stay in build/fuzz/inputs/TARGET; FUZZ_FLAGS=FILE runs one input again.
FUZZ_SECONDS ?= 300
FUZZ_DIR := build/fuzz/inputs
FUZZ_TARGETS ?= $$(ls $(FUZZ_DIR))
FUZZ_FLAGS ?= $(FUZZ_DIR)/$*/corpus $(FUZZ_DIR)/$*/seeds
FUZZ_SOURCES := spec/fuzz/harness.c spec/fuzz/parsers.c
FUZZ_PARTS = $(FUZZ_SOURCES) spec/fuzz/parsers.h $(filter-out %/main.o,$(OBJECTS))
LINK_HARNESS = $(CC) $(ENGINE_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c %.o,$^) $(LIBRARY_LINKS)

specs: $(if $(filter spec/fuzz/%,$(SPECS)),$(BUILD)/replay)

# Unlike the other programs under spec/, the harness includes the engine's headers.
lint-warnings: TOOL_CFLAGS += $(ENGINE_FLAGS)
lint-warnings: | $(PROTO_SOURCES)

$(BUILD)/replay: $(FUZZ_PARTS)
	@echo "link $@"
	@$(LINK_HARNESS)

$(BUILD)/fuzzer: $(FUZZ_PARTS)
	@echo "link $@"
	@$(LINK_HARNESS) -DWITH_LIBFUZZER -fsanitize=fuzzer

fuzz:
	@.ci/install-packages build test fuzz
	@$(PARALLEL) $(BUILD)/brlua $(SPEC_TOOLS)
	@$(PARALLEL) build/fuzz/fuzzer BUILD=build/fuzz CC=clang \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
	@BRLUA=$(BUILD)/brlua $(BUILD)/brlua --quiet spec/fuzz/seeds.lua $(FUZZ_DIR)
	@$(PARALLEL) --keep-going --output-sync $$(printf 'fuzz/%s ' $(FUZZ_TARGETS))

# Leaks are still reported at the end. Lua's garbage would set off a slow search for them after every input.
fuzz/%:
	@mkdir -p $(FUZZ_DIR)/$*/corpus
	@FUZZ_DIR=$(FUZZ_DIR) FUZZ_TARGET=$* build/fuzz/fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-detect_leaks=0 -artifact_prefix=$(FUZZ_DIR)/$*/ $(FUZZ_FLAGS) > $(FUZZ_DIR)/$*/log 2>&1 || \
		{ tail -n 60 $(FUZZ_DIR)/$*/log; exit 1; }
	@echo "ok     $*: $$(tail -n 1 $(FUZZ_DIR)/$*/log)"

# ---- 6. Benchmarks ----

.PHONY: bench benchmarks

# `make bench` runs the suites in spec/bench/suites. docs/performance.md describes them.
#   SUITES='a b'  only these; without it, all but the long ones
#   SCALE=0.01    shrinks the data, to try a suite
#   RUNS=3        of each measurement; the median is shown
bench:
	@.ci/install-packages build test servers bench
	@$(PARALLEL) $(BUILD)/brlua $(SPEC_TOOLS) $(BENCH_TOOLS)
	@$(MAKE) --no-print-directory benchmarks

benchmarks: $(BUILD)/brlua $(SPEC_TOOLS) $(BENCH_TOOLS)
	@mkdir -p build/bench/scratch
	+@. spec/support/no_cloud.sh && \
		BRLUA=$(abspath $<) TMPDIR=$(abspath build/bench/scratch) $< spec/bench/run.lua $(SUITES)

# ---- 7. Linters ----

.PHONY: lint linters format lint-layering lint-flags lint-format lint-warnings lint-lua lint-types lint-shell lint-python

C_FILES := $(sort $(shell find engine spec -name '*.[ch]'))
SHELL_FILES := .ci/run .ci/install-packages .ci/build-deb spec/run $(sort $(shell find examples spec -name '*.sh'))
PYTHON_FILES := $(sort $(shell find spec -name '*.py'))
LUALS ?= build/lua-language-server/bin/lua-language-server

lint:
	@.ci/install-packages build lint
	@$(PARALLEL) --keep-going --output-sync linters

linters: lint-layering lint-flags lint-format lint-warnings lint-lua lint-types lint-shell lint-python \
	$(addprefix tidy/,$(filter %.c,$(C_FILES)))

lint-layering:
	@$(LUA) spec/layering.lua $(filter engine/%,$(C_FILES)) $(sort $(shell find lua -name '*.lua'))

# No string in the engine may name a flag, other than those of etcd and br.
STRING_PART := (?:[^"\\]|\\.)*
OWN_FLAG := --(?!max-request-bytes|quota-backend-bytes|check-requirements)[a-z]
lint-flags:
	@grep -rnP '^(?:[^"/]|/(?!\*)|"$(STRING_PART)")*"$(STRING_PART)$(OWN_FLAG)' engine --include='*.[ch]'; \
		[ $$? = 1 ] || { echo 'Name the option instead, as {option:NAME}: see engine/base/status.h.'; exit 1; }

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-warnings:
	+@$(AGAIN) --silent BUILD=build/strict CFLAGS='-O2 -Werror' all > /dev/null
	@$(CC) $(TOOL_CFLAGS) -Werror -fsyntax-only $(filter spec/%.c,$(C_FILES))

tidy/%.c: %.c | $(PROTO_SOURCES)
	@clang-tidy --quiet $< -- $(ENGINE_FLAGS) 2> /dev/null

lint-lua:
	@luacheck --quiet --no-color .

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-python:
	@$(if $(PYTHON_FILES),/usr/bin/python3 -m flake8 --max-line-length=120 $(PYTHON_FILES))

lint-types:
	+@if [ -x $(LUALS) ] || [ -n "$$CI" ] || command -v micromamba > /dev/null; then \
		$(AGAIN) --silent $(LUALS) && \
		$(LUALS) --check=. --checklevel=Warning --logpath=$(abspath build/luals-log) --metapath=$(abspath build/luals-meta) \
			> build/luals.txt 2>&1 || { cat build/luals.txt; exit 1; }; \
	else echo "Skipped the check of the Lua annotations: it needs micromamba, to get lua-language-server."; fi

build/lua-language-server/bin/lua-language-server:
	$(CONDA_CREATE) $(abspath build/lua-language-server) lua-language-server

format:
	clang-format -i $(C_FILES)
