# `make install` and `uninstall` honour PREFIX and DESTDIR. `make dist` and `make deb` write to PACKAGES.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
PACKAGES ?= $(BUILD)
DEB_COMPRESSION ?= xz
SONAME := libfereg.so.1
# The command and the library look for it there, from where they are themselves.
ARROW_HOME = $(PREFIX)/lib/fereg-arrow

INSTALLED = $(PREFIX)/bin/fereg $(PREFIX)/include/fereg.h $(PREFIX)/share/man/man1/fereg.1 \
	$(PREFIX)/share/bash-completion/completions/fereg $(ZSH_COMPLETIONS)/_fereg \
	$(addprefix $(LIBDIR)/,$(SONAME) libfereg.so pkgconfig/fereg.pc) $(addprefix $(PREFIX)/share/fereg/,$(notdir $(wildcard data/*)))

.PHONY: install uninstall dist deb
all: $(BUILD)/$(SONAME)

$(BUILD)/$(SONAME): $(LIB_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script=lib/fereg.map -Wl,--no-undefined -o $@ $^ $(ARCHIVED_LIBS) $(OTHER_LIBS)

# Takes the prefix, and the folder of zsh's completions.
define install_shared_files
install -D -m644 lib/fereg.h "$(1)/include/fereg.h"
install -D -m644 man/fereg.1 "$(1)/share/man/man1/fereg.1"
install -D -m644 packaging/fereg.bash "$(1)/share/bash-completion/completions/fereg"
install -D -m644 packaging/fereg.zsh "$(2)/_fereg"
install -D -m644 -t "$(1)/share/fereg" data/*
endef

install: all
	install -Ds $(BUILD)/fereg "$(DESTDIR)$(PREFIX)/bin/fereg"
	install -Ds -m644 $(BUILD)/$(SONAME) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libfereg.so"
	$(call install_shared_files,$(DESTDIR)$(PREFIX),$(DESTDIR)$(ZSH_COMPLETIONS))
	rm -rf "$(DESTDIR)$(ARROW_HOME)"
	$(if $(ARROW_FILES),install -D -m644 -t "$(DESTDIR)$(ARROW_HOME)" $(ARROW_FILES) $(ARROW_LICENSES))
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' packaging/fereg.pc.in | \
		install -D -m644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/fereg.pc"
	if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then ldconfig; fi

uninstall:
	rm -f $(foreach file,$(INSTALLED),"$(DESTDIR)$(file)")
	rm -rf "$(DESTDIR)$(ARROW_HOME)"
	if [ -d "$(DESTDIR)$(PREFIX)/share/fereg" ]; then rmdir "$(DESTDIR)$(PREFIX)/share/fereg"; fi

dist:
	mkdir -p $(PACKAGES)
	git archive --prefix=fereg-$(VERSION)/ -o $(PACKAGES)/fereg-$(VERSION).tar.gz HEAD

# dpkg-shlibdeps finds the packages that the binaries need. It wants to be run beside a debian/control.
PACKAGE := $(PACKAGES)/deb/debian/fereg
deb: all
	rm -rf $(PACKAGES)/deb
	$(MAKE) -o all install DESTDIR=$(PACKAGE) PREFIX=/usr ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions
	gzip -9n $(PACKAGE)/usr/share/man/man1/fereg.1
	install -D -m644 LICENSE $(PACKAGE)/usr/share/doc/fereg/copyright
	install -D -m644 packaging/control $(PACKAGES)/deb/debian/control
	mkdir $(PACKAGE)/DEBIAN
	echo 'activate-noawait ldconfig' > $(PACKAGE)/DEBIAN/triggers
	printf 'fereg ($(VERSION)) unstable; urgency=low\n\n  * Release.\n\n -- fereg <fereg@localhost>  %s\n' "$$(date -R)" \
		> $(PACKAGES)/deb/debian/changelog
	cd $(PACKAGES)/deb && dpkg-shlibdeps --warnings=0 debian/fereg/usr/bin/fereg \
		$(addprefix debian/fereg/usr/lib/fereg-arrow/,$(notdir $(ARROW_FILES))) && dpkg-gencontrol -Pdebian/fereg
	dpkg-deb -Z$(DEB_COMPRESSION) --root-owner-group --build $(PACKAGE) $(PACKAGES)
