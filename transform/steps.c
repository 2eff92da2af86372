#include "transform/sql.h"
#include "transform/step.h"

const struct step_ops *const step_plugins[] = {
	&sql_step,
	NULL,
};
