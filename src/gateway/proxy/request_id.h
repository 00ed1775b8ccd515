#pragma once

// A request's id, which its reply carries and its record keeps. It is the client's, else the
// target's, else a new one.

#include <string>
#include <string_view>

#include "net/http_parser.h"

namespace tokenpace::gateway {

constexpr std::string_view anthropic_id_header = "request-id";

std::string request_id_for(const net::HttpHead& request);  // the client's, or a new one

// Adds a target's id to the header lines of its reply. Returns whether it becomes the request's.
bool pass_on_request_id(std::string& lines, std::string_view of_target,
                        const net::HttpHead& request);

}  // namespace tokenpace::gateway
