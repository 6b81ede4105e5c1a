# The program through which specs call the storage interface. It is built beside brlua, from the same objects.

STORE_OBJECTS := $(filter $(addprefix $(BUILD)/engine/,base/% net/curl.o net/http.o storage/%),$(OBJECTS))

specs server-specs: $(BUILD)/tools/store
lint-warnings: TOOL_CFLAGS += -Iengine

$(BUILD)/tools/store: spec/support/storage/store.c $(STORE_OBJECTS)
	@mkdir -p $(@D)
	@echo "link $@"
	@$(CC) $(ENGINE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARY_LINKS)

# Specs that spoil each call of an operation in turn. Other targets run them on a sample of the calls.

.PHONY: test-faults
specs: build/tools/crash.so

build/tools/crash.so: $(wildcard spec/support/crash/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -U_FORTIFY_SOURCE -shared -fPIC -o $@ $(filter %.c,$^)

test-faults:
	@EVERY_FAULT=1 $(AGAIN) test SPECS='$(wildcard spec/faults/*_spec.lua)'
	@EVERY_FAULT=1 $(AGAIN) test-servers SERVER_SPECS=spec/servers/cloud_faults_spec.lua
