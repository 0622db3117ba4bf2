if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS = $(unit_tests)
LDADD += $(CMOCKA_LIBS)
endif

unit_tests += %D%/test_accelerators
unit_tests += %D%/test_allocation
unit_tests += %D%/test_forwarding %D%/test_libdlaunch %D%/test_rendezvous %D%/test_taskmap
unit_tests += %D%/test_variables
unit_tests += %D%/test_child
unit_tests += %D%/test_duration
unit_tests += %D%/test_host_set
unit_tests += %D%/test_hostlist
unit_tests += %D%/test_import_machines
unit_tests += %D%/test_job_file
unit_tests += %D%/test_notices
unit_tests += %D%/test_policy
unit_tests += %D%/test_report
EXTRA_DIST += %D%/text_asserts.h

if HAVE_CMOCKA
check_LIBRARIES = %D%/liblayout_fixture.a
endif
%C%_liblayout_fixture_a_SOURCES = %D%/layout_fixture.c %D%/layout_fixture.h
%C%_liblayout_fixture_a_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_ROOT='"$(abs_top_srcdir)"'
unit_tests += %D%/test_layout_file %D%/test_layout_gpus %D%/test_layout_properties
unit_tests += %D%/test_layout_recorded %D%/test_layout_rules
unit_tests += %D%/test_layout_explicit
%C%_test_layout_explicit_LDADD = %D%/liblayout_fixture.a $(LDADD)
%C%_test_layout_file_LDADD = %D%/liblayout_fixture.a $(LDADD)
%C%_test_layout_gpus_LDADD = %D%/liblayout_fixture.a $(LDADD)
%C%_test_layout_properties_LDADD = %D%/liblayout_fixture.a $(LDADD)
%C%_test_layout_recorded_LDADD = %D%/liblayout_fixture.a $(LDADD)
%C%_test_layout_rules_LDADD = %D%/liblayout_fixture.a $(LDADD)
unit_tests += %D%/test_tune
%C%_test_tune_LDADD = %D%/liblayout_fixture.a $(LDADD)
unit_tests += %D%/test_sweep_queue
%C%_test_sweep_queue_LDADD = %D%/liblayout_fixture.a $(LDADD)
EXTRA_DIST += tests/data
unit_tests += %D%/test_handshake %D%/test_lifecycle %D%/test_shell_syntax
unit_tests += %D%/test_recorded_faults %D%/test_recovery
unit_tests += %D%/test_stall
%C%_test_stall_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=clock_now,--wrap=sampling_begin
