// The records of --file, and the options that say how to read them.
#pragma once

#include "cli/arguments.hpp"
#include "records/record_reader.hpp"

namespace plait::cli {

/// Adds the options that open_records() reads besides --file.
Syntax with_record_options(Syntax syntax);

/// Throws InputError with `reason` if --file or one of those options is given.
void refuse_record_options(const Arguments& arguments, std::string_view reason);

/// Reads standard input if there is no --file. Where bad lines pass, plain lines are read as JSON.
records::RecordReader open_records(const Arguments& arguments,
                                   records::BadLines bad_lines = records::BadLines::refuse);

}  // namespace plait::cli
