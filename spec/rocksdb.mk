# The long run of the specs that compare brlua's reader with librocksdb: SEEDS for each of the two libraries.

.PHONY: test-seeds

test-seeds: build/tools/rocks-11
	@SEEDS=$(or $(SEEDS),1-500) $(MAKE) --no-print-directory specs \
		SPECS='spec/rocksdb/seeds_spec.lua spec/servers/rocksdb11_seeds_spec.lua'
