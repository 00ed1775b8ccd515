#pragma once
// A run of traces in words and tables: its tasks by kind, their stages, and then its models.
#include <string>
#include <vector>

#include "results/render/headline.h"

namespace tokenpace::results {

Headline headline_of_traces(const RunSummary& summary);

struct TitledTable {
  std::string title;      // empty where it belongs to the table before
  std::vector<Row> rows;  // the first is its header
  std::string_view alignment;
  std::string note;
};
std::vector<TitledTable> tables_of_traces(const RunSummary& summary);

}  // namespace tokenpace::results
