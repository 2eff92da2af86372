#include "transform/step.h"

const struct step_ops *const step_plugins[] = {
	NULL,
};
