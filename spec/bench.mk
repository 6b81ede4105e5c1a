# `make bench` runs the suites in spec/bench/suites. docs/performance.md describes them.
#   SUITES='a b'  only these; without it, all but the long ones
#   SCALE=0.01    shrinks the data, to try a suite
#   RUNS=3        of each measurement; the median is shown

.PHONY: bench benchmarks

bench:
	@.ci/install-packages build test servers bench
	@$(MAKE) --no-print-directory -j$$(nproc) $(BUILD)/brlua $(SPEC_TOOLS) $(BENCH_TOOLS)
	@$(MAKE) --no-print-directory benchmarks

benchmarks: $(BUILD)/brlua $(SPEC_TOOLS) $(BENCH_TOOLS)
	@mkdir -p build/bench/scratch
	+@BRLUA=$(abspath $<) TMPDIR=$(abspath build/bench/scratch) $< spec/bench/run.lua $(SUITES)
