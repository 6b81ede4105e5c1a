# make test-threads runs the specs in which workers, the timer and Lua meet, under ThreadSanitizer.

.PHONY: test-threads

THREADED_SPECS ?= $(addprefix spec/core/,$(addsuffix _spec.lua,backup bad_input misuse primitives restore)) \
	spec/rocksdb/reader_spec.lua spec/tikv/faults_spec.lua spec/tikv/round_trip_spec.lua

test-threads:
	@.ci/install-packages build test
	@$(PARALLEL) specs BUILD=build/threads CFLAGS='-O1 -g -fsanitize=thread' SPECS='$(THREADED_SPECS)'
