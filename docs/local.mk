man_pages += %D%/man/dlaunch.1 %D%/man/dlaunch-shim.1 %D%/man/dlaunch-job.5 %D%/man/libdlaunch.3

%D%/man/dlaunch-job.5: %D%/man/dlaunch-job.5.scd $(key_sources) | $(key_reference)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && page=$$($(key_reference) man <$(srcdir)/%D%/man/dlaunch-job.5.scd) && \
	  printf '%s\n' "$$page" | $(SCDOC) >$@.new && mv $@.new $@

# The manual is read in the repository, so its tables are committed. config.bats fails if they are stale.
key-tables: $(key_reference)
	$(AM_V_GEN)page=$$($(key_reference) manual <$(srcdir)/%D%/job-file.md) && \
	  printf '%s\n' "$$page" >$(srcdir)/%D%/job-file.md

.PHONY: key-tables
