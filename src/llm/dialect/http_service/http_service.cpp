#include "llm/dialect/http_service/http_service.h"

namespace tokenpace::llm::http_service {

const Dialect dialect{.api = Api::http, .endpoint = ""};

}  // namespace tokenpace::llm::http_service
