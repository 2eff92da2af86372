/* folder_mode: LocalFile's save modes, which act on a table's folder. */
#pragma once

#include "lib/error.h"
#include "sinks/save_mode.h"

struct folder_mode {
	enum schema_save_mode schema;
	enum data_save_mode data;
	bool dry; /* only say whether it would fail */
};

/* A clear_fn of sinks/file/depot.h. It follows no link, and spares every job's depot. */
bool folder_mode_apply(const char *path, const void *mode, struct error *err);
