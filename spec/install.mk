# The targets that try, install and package brlua.

.PHONY: demo install uninstall dist

# Targets that install packages call make again, since what was missing decides how things are built.
demo:
	@.ci/install-packages build demo
	@$(MAKE) --no-print-directory -j$$(nproc) all
	@examples/demo.sh $(BUILD)/brlua $(BUILD)/demo

SHARE = $(DESTDIR)$(PREFIX)/share

install: $(BUILD)/brlua
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/brlua"
	install -D -m 644 -t "$(SHARE)/brlua/policies" policies/*.lua
	install -D -m 644 -t "$(SHARE)/doc/brlua" README.md
	install -D -m 644 -t "$(SHARE)/doc/brlua/docs" docs/*.md

uninstall:
	rm -rf "$(DESTDIR)$(PREFIX)/bin/brlua" "$(SHARE)/brlua" "$(SHARE)/doc/brlua"

DIST_FILES := Makefile README.md docs engine examples lua policies proto spec \
	.ci .clang-format .clang-tidy .gitignore .luacheckrc .luarc.json

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/brlua-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--transform 's,^,brlua-$(VERSION)/,S' $(DIST_FILES)
