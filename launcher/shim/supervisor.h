/* The shim under a front-end: it checks in, starts its rank's program when told to, and reports. */
#pragma once

/* `program` is NULL unless the shim stands in a launcher's own line. Returns the shim's exit code:
 * 0 whenever the front-end knows how the rank ended. */
int supervisor_run(char *const *program);
