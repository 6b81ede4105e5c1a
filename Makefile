# `make` builds build/brlua and installs nothing. README.md describes the other targets, and
# spec/checks.mk has those that test and measure.

PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
LUA ?= lua5.4

VERSION := $(shell sed -n 's/.*BRLUA_VERSION "\(.*\)"/\1/p' engine/base/version.h)
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion
LIBRARIES := lua5.4 rocksdb libisal json-c libprotobuf-c libxxhash snappy libzstd liblz4 zlib libcrypto \
	libcurl expat libpcre2-8 libmariadb

# Each of these asks pkg-config once, and only when something is compiled.
LIBRARY_FLAGS = $(eval LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES))) \
	-DBR_LIBROCKSDB_VERSION='"$(shell pkg-config --modversion rocksdb)"')$(LIBRARY_FLAGS)
# lua-cjson is linked statically, so that a binary that is copied alone has it.
LIBRARY_LINKS = -l:liblua5.4-cjson.a $(shell pkg-config --libs $(LIBRARIES)) -lbz2
ENGINE_FLAGS = -std=c11 -D_GNU_SOURCE -pthread -Iengine -isystem $(BUILD)/generated $(LIBRARY_FLAGS)

ENGINE_SOURCES := $(sort $(shell find engine -name '*.c'))
PROTO_SOURCES := $(patsubst proto/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard proto/*.proto))
GENERATED_SOURCES := $(PROTO_SOURCES) $(BUILD)/generated/embedded.c
OBJECTS := $(ENGINE_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED_SOURCES:.c=.o)
EMBEDDED_MODULES := $(filter-out lua/brlua/native.lua,$(sort $(shell find lua -name '*.lua')))
POLICIES := $(sort $(wildcard policies/*.lua))

.DELETE_ON_ERROR:
.SECONDARY: $(PROTO_SOURCES)
.PHONY: all libraries packages clean demo install uninstall dist deb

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
$(BUILD)/generated/embedded.c: engine/bind/embed.lua $(EMBEDDED_MODULES) $(POLICIES) $(shell find lua policies -type d) \
		| libraries
	@mkdir -p $(@D)
	@echo "embed lua/ and policies/"
	@$(LUA) $< $(EMBEDDED_MODULES) $(POLICIES) argparse > $@

libraries:
	@pkg-config --print-errors --exists $(LIBRARIES) lua5.4-cjson && command -v protoc-c $(LUA) > /dev/null || \
		{ echo "Something that brlua needs is missing. On Debian 12, 'make packages' installs it." >&2; exit 1; }

packages:
	@.ci/install-packages build

clean:
	rm -rf build

# Targets that install packages call make again, since what was missing decides how things are built.
demo:
	@.ci/install-packages build demo
	@$(MAKE) --no-print-directory -j$$(nproc) all
	@examples/demo.sh $(BUILD)/brlua $(BUILD)/demo

SHARE = $(DESTDIR)$(PREFIX)/share
# Debian's zsh looks in another folder for what packages install.
ZSH_FOLDER ?= $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
GENERATED_PAGES = man:man/man1/brlua.1 bash:bash-completion/completions/brlua zsh:zsh/$(ZSH_FOLDER)/_brlua \
	fish:fish/vendor_completions.d/brlua.fish

# This writes nothing under build/, where files made under sudo could not be removed by the user.
install: $(BUILD)/brlua
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/brlua"
	@rm -rf "$(SHARE)/brlua/lua"
	@for file in policies/*.lua $$(find lua -name '*.lua'); do \
		install -D -m 644 "$$file" "$(SHARE)/brlua/$$file" || exit; done
	@for file in $(wildcard *.md) $$(find docs examples -type f); do \
		install -D -m 644 "$$file" "$(SHARE)/doc/brlua/$$file" || exit; done
	@for page in $(GENERATED_PAGES); do \
		text=$$($< generate "$${page%%:*}") && \
		printf '%s\n' "$$text" | install -D -m 644 /dev/stdin "$(SHARE)/$${page#*:}" || exit; done

uninstall:
	rm -rf "$(DESTDIR)$(PREFIX)/bin/brlua" "$(SHARE)/brlua" "$(SHARE)/doc/brlua"
	@for page in $(GENERATED_PAGES); do rm -f "$(SHARE)/$${page#*:}"; done

DIST_FILES := Makefile $(wildcard *.md) docs engine examples lua policies proto spec \
	.ci .clang-format .clang-tidy .gitattributes .gitignore .luacheckrc .luarc.json

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/brlua-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--exclude=__pycache__ --transform 's,^,brlua-$(VERSION)/,S' $(DIST_FILES)

deb:
	@.ci/install-packages build deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory -j$$(nproc) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/brlua
	@.ci/build-deb $(BUILD)/deb $(VERSION) $(BUILD)

include spec/checks.mk
-include $(OBJECTS:.o=.d)
