#include "store/segments.h"

#include "base/hash.h"

namespace tokenpace::store {

std::uint64_t id_entry(std::string_view id, std::int64_t record_id) {
  constexpr auto places = static_cast<std::uint64_t>(ids_in_a_segment);
  return (hash_of(id) / places * places) + (static_cast<std::uint64_t>(record_id) % places);
}

std::set<std::int64_t> segments_of(std::span<const Record> records) {
  std::set<std::int64_t> numbers;
  for (const Record& record : records) numbers.insert(numbers.end(), segment_of(record.id));
  return numbers;
}

}  // namespace tokenpace::store
