man_pages += %D%/man/dlaunch.1 %D%/man/dlaunch-shim.1 %D%/man/dlaunch-job.5 %D%/man/libdlaunch.3

%D%/man/dlaunch-job.5: %D%/man/dlaunch-job.5.scd $(key_sources) | $(key_reference)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && page=$$($(key_reference) man <$(srcdir)/%D%/man/dlaunch-job.5.scd) && \
	  printf '%s\n' "$$page" | $(SCDOC) >$@.new && mv $@.new $@

# The manual is read in the repository, so its tables are committed. config.bats fails if they are stale.
key-tables: $(key_reference)
	$(AM_V_GEN)page=$$($(key_reference) manual <$(srcdir)/%D%/job-file.md) && \
	  printf '%s\n' "$$page" >$(srcdir)/%D%/job-file.md

# The manual and the examples keep their places in the source tree, so the links between them still
# work. The patterns leave out what a user has built or fetched in the folder of the examples.
manual_patterns = README.md CHANGELOG.md LICENSE %D%/*.md %D%/guides/*.md %D%/images/*.svg
manual_patterns += config/examples/*.yaml config/examples/*.py config/examples/*.c
manual_patterns += config/examples/machines/*.xml
manual_files = $$(cd '$(srcdir)' >/dev/null && echo $(manual_patterns))
EXTRA_DIST += README.md

install-data-hook:
	for file in $(manual_files); do \
	  $(MKDIR_P) "$$(dirname '$(DESTDIR)$(docdir)'/$$file)" && \
	  $(INSTALL_DATA) '$(srcdir)'/$$file '$(DESTDIR)$(docdir)'/$$file || exit; \
	done

uninstall-hook:
	for file in $(manual_files); do rm -f '$(DESTDIR)$(docdir)'/$$file; done

.PHONY: key-tables
