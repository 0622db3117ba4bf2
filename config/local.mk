EXTRA_DIST += %D%/examples
EXTRA_DIST += %D%/completion.bash %D%/job.schema.in.json
dist_pkgdata_DATA = %D%/defaults.yaml %D%/job.schema.json
MAINTAINERCLEANFILES += %D%/job.schema.json

%D%/job.schema.json: %D%/job.schema.in.json $(key_sources) | $(key_reference)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(key_reference) schema <$(srcdir)/%D%/job.schema.in.json >$@.new && mv $@.new $@

installed_completion = $(DESTDIR)$(datadir)/bash-completion/completions/dlaunch
installed_defaults = $(DESTDIR)$(sysconfdir)/dlaunch/defaults.yaml

# Defaults that a site has edited are neither replaced nor removed.
install-data-local:
	$(MKDIR_P) "$$(dirname '$(installed_completion)')" "$$(dirname '$(installed_defaults)')"
	$(INSTALL_DATA) $(srcdir)/%D%/completion.bash '$(installed_completion)'
	test -e '$(installed_defaults)' || $(INSTALL_DATA) $(srcdir)/%D%/defaults.yaml '$(installed_defaults)'

uninstall-local:
	rm -f '$(installed_completion)'
	if cmp -s $(srcdir)/%D%/defaults.yaml '$(installed_defaults)'; then rm '$(installed_defaults)'; fi
