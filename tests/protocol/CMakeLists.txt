plait_suite(Plait::protocol Boost::json rapidcheck SQLite::SQLite3 simdjson::simdjson)
