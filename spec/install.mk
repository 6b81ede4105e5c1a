# The targets that try, install and package brlua.

.PHONY: demo install uninstall dist deb

# brlua finds the shipped policies relative to itself, so that they run by name before it is installed too.
$(BUILD)/brlua: | $(BUILD)/policies

$(BUILD)/policies:
	@mkdir -p $(@D)
	@ln -sfn "$$(realpath --relative-to=$(@D) policies)" $@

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
	@spec/package.sh $(BUILD)/deb $(VERSION) $(BUILD)
