# make fuzz [FUZZ_TARGETS='table wal'] [FUZZ_SECONDS=300] runs libFuzzer on each target in spec/fuzz.
# What it learns and what it finds stay in build/fuzz/inputs/TARGET; FUZZ_FLAGS=FILE runs one input again.

.PHONY: fuzz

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
