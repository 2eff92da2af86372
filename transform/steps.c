#include "transform/simple/simple.h"
#include "transform/sql.h"
#include "transform/step.h"

const struct step_ops *const step_plugins[] = {
	&sql_step,
	&filter_step,
	&field_mapper_step,
	&copy_step,
	&replace_step,
	&split_step,
	&filter_row_kind_step,
	&row_kind_extractor_step,
	&metadata_step,
	&json_path_step,
	&table_rename_step,
	&field_rename_step,
	&table_filter_step,
	&table_merge_step,
	NULL,
};
