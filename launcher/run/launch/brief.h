/* What the front-end puts in a launch's briefing. */
#pragma once

#include "run/launch/spec.h"

/* Adds the briefing to the launcher's `env`, and to `exports` the names that must reach the shims.
 */
void brief_shims(const struct launch_spec *launch, struct strlist *env, struct strlist *exports);
