#pragma once
// Files of OpenTelemetry's traces. Each function is false for a file of another kind, and throws
// Error.

#include <string>
#include <vector>

#include "loadgen/workload/row_reader.h"
#include "store/database.h"

namespace tokenpace::imports {

// By a file's first JSON value, or by its bytes where `first` is absent.
bool is_otlp(const InputFile& file, Json first);

// One request, or the Collector's stream of them. `attributes` are kept as tags.
bool read_otlp_protobuf_file(const InputFile& file, const std::vector<std::string>& attributes,
                             store::Database& into);
// Takes the value that `rows` has just given, and reads on to the end.
bool read_otlp_json_file(const InputFile& file, Json first, loadgen::RowReader& rows,
                         const std::vector<std::string>& attributes, store::Database& into);

}  // namespace tokenpace::imports
