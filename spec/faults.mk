# The library with which specs fill the disk and fail allocations.

specs: build/tools/faults.so

build/tools/faults.so: spec/support/faults.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -shared -fPIC -o $@ $<

.PHONY: test-allocations

# Fails nearly every allocation of the engine in turn, and a wide spread of Lua's. It takes minutes.
test-allocations:
	@.ci/install-packages build test
	@ALLOCATION_TRIES=1000 $(PARALLEL) specs SPECS=spec/core/allocations_spec.lua
