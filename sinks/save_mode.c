#include "sinks/save_mode.h"

#include <stddef.h>

const char *const schema_save_modes[] = { "CREATE_SCHEMA_WHEN_NOT_EXIST", "RECREATE_SCHEMA",
	"ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE", NULL };
const char *const data_save_modes[] = { "APPEND_DATA", "DROP_DATA", "ERROR_WHEN_DATA_EXISTS", "CUSTOM_PROCESSING",
	NULL };
