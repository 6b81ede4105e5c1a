# The program through which specs call the storage interface. It is built beside brlua, from the same objects.

STORE_OBJECTS := $(filter $(addprefix $(BUILD)/engine/,base/% net/curl.o net/http.o storage/%),$(OBJECTS))

specs server-specs: $(BUILD)/tools/store
lint-warnings: TOOL_CFLAGS += -Iengine

$(BUILD)/tools/store: spec/support/storage/store.c $(STORE_OBJECTS)
	@mkdir -p $(@D)
	@echo "link $@"
	@$(CC) $(ENGINE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARY_LINKS)
