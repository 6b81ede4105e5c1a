# The targets that check brlua: specs and linters.

.PHONY: test test-servers test-sanitized specs server-specs lint linters format

SPECS ?= $(sort $(shell find spec -name '*_spec.lua' -not -path 'spec/servers/*'))
SERVER_SPECS ?= $(sort $(wildcard spec/servers/*_spec.lua))
AGAIN = $(MAKE) --no-print-directory
PARALLEL = $(AGAIN) -j$$(nproc)

# Each adds to SERVERS the programs that it unpacks under build/, with the rule that fetches them.
SERVERS :=
include $(wildcard spec/support/servers/*.mk)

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

C_FILES := $(sort $(shell find engine spec -name '*.[ch]'))
SHELL_FILES := .ci/run .ci/install-packages spec/run $(sort $(shell find examples spec -name '*.sh'))
PYTHON_FILES := $(sort $(shell find spec -name '*.py'))
LUALS ?= build/lua-language-server/bin/lua-language-server

lint:
	@.ci/install-packages build lint
	@$(PARALLEL) --keep-going --output-sync linters

.PHONY: lint-layering lint-format lint-warnings lint-lua lint-types lint-shell lint-python
linters: lint-layering lint-format lint-warnings lint-lua lint-types lint-shell lint-python \
	$(addprefix tidy/,$(filter %.c,$(C_FILES)))

lint-layering:
	@$(LUA) spec/layering.lua $(filter engine/%,$(C_FILES))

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
