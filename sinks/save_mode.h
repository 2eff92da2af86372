/* save_mode: SeaTunnel's options schema_save_mode and data_save_mode, for a target that the job meets afresh. */
#pragma once

enum schema_save_mode { CREATE_SCHEMA_WHEN_NOT_EXIST, RECREATE_SCHEMA, ERROR_WHEN_SCHEMA_NOT_EXIST, IGNORE_SCHEMA };
enum data_save_mode { APPEND_DATA, DROP_DATA, ERROR_WHEN_DATA_EXISTS, CUSTOM_PROCESSING };

/* The options' choices, in that order. */
extern const char *const schema_save_modes[], *const data_save_modes[];
