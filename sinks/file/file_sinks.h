/* The sinks LocalFile, which is SeaTunnel's, and Csv, which is the equivalent of Flink's CsvTableSink. */
#pragma once

#include "sinks/sink.h"

extern const struct sink_ops local_file_sink, csv_sink;
