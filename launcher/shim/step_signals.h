/* The two ways in which the shim stands in a scheduler's step with no rank beside it. Together they
 * let the scheduler's signals reach the ranks through dlaunch alone. */
#pragma once

/* Becomes a launcher's daemon that does not hear those signals. Returns only if that fails. */
int step_signals_keep_from(char **daemon);

/* Reports each of them on stdout, until stdin ends. */
int step_signals_report(void);
