# The library with which specs fill the disk and fail allocations.

specs: build/tools/faults.so

build/tools/faults.so: spec/support/faults.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -shared -fPIC -o $@ $<
