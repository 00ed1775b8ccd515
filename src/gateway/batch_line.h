#pragma once

#include <memory>
#include <variant>

#include "batch/job.h"
#include "gateway/order.h"
#include "gateway/worker.h"

namespace tokenpace::gateway {

// A batch's request as an order under the present plan, or why it can be none.
std::variant<std::unique_ptr<Order>, Problem> order_of(Commons& commons,
                                                       std::shared_ptr<const Posting> posting,
                                                       const batch::Job& job,
                                                       const batch::Line& line);

}  // namespace tokenpace::gateway
