# `make` builds build/brlua and installs nothing. README.md describes the other targets.

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
LUA ?= lua5.4
CONDA_CREATE = micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

VERSION := $(shell sed -n 's/.*BRLUA_VERSION "\(.*\)"/\1/p' engine/base/version.h)
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion
LIBRARIES := lua5.4 rocksdb libisal json-c libprotobuf-c libxxhash snappy libzstd liblz4 zlib libcrypto \
	libcurl expat libpcre2-8

# Each of these asks pkg-config once, and only when something is compiled.
LIBRARY_FLAGS = $(eval LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES))) \
	-DBR_LIBROCKSDB_VERSION='"$(shell pkg-config --modversion rocksdb)"')$(LIBRARY_FLAGS)
LIBRARY_LINKS = $(shell pkg-config --libs $(LIBRARIES)) -lbz2
ENGINE_FLAGS = -std=c11 -D_GNU_SOURCE -pthread -Iengine -isystem $(BUILD)/generated $(LIBRARY_FLAGS)

ENGINE_SOURCES := $(sort $(shell find engine -name '*.c'))
PROTO_SOURCES := $(patsubst proto/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard proto/*.proto))
GENERATED_SOURCES := $(PROTO_SOURCES) $(BUILD)/generated/embedded.c
OBJECTS := $(ENGINE_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED_SOURCES:.c=.o)
EMBEDDED_MODULES := $(filter-out lua/brlua/native.lua,$(sort $(shell find lua -name '*.lua')))

.DELETE_ON_ERROR:
.SECONDARY: $(PROTO_SOURCES)
.PHONY: all libraries packages clean

all: $(BUILD)/brlua

$(BUILD)/brlua: $(OBJECTS)
	@echo "link $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBRARY_LINKS)

$(BUILD)/engine/%.o: engine/%.c | $(PROTO_SOURCES)
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(ENGINE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c | $(PROTO_SOURCES)
	@echo "cc $<"
	@$(CC) $(ENGINE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c: proto/%.proto | libraries
	@mkdir -p $(@D)
	@protoc-c --proto_path=proto --c_out=$(@D) $<

# The folders are listed too, so that a module that is removed leaves the binary.
$(BUILD)/generated/embedded.c: engine/bind/embed.lua $(EMBEDDED_MODULES) $(shell find lua -type d) | libraries
	@mkdir -p $(@D)
	@echo "embed lua/"
	@$(LUA) $< $(EMBEDDED_MODULES) argparse > $@

libraries:
	@pkg-config --print-errors --exists $(LIBRARIES) && command -v protoc-c $(LUA) > /dev/null || \
		{ echo "Something that brlua needs is missing. On Debian 12, 'make packages' installs it." >&2; exit 1; }

packages:
	@.ci/install-packages build

clean:
	rm -rf build

include spec/support/tools.mk $(wildcard spec/*.mk)
-include $(OBJECTS:.o=.d)
